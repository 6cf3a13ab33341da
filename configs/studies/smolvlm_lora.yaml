# fruitzoo study --config smolvlm_lora --data.path DATA
#
# LoRA on SmolVLM's language model, in one short run for each method, on the photos of the `cpu` study.
data:
  shots: 4
  validation_shots: 1
  test_shots: 10
methods: [FT, MAML, MAOML]
settings: [few-shot]
backbones:
  SmolVLM-256M, LoRA:
    backbone: smolvlm
    settings: {trains: lora, size: 256}
    fine_tuning: {lr: [0.0006], inner_lr: [0.005], epochs: [3], batch: 18}
    meta_learning: {lr: [0.0006], inner_lr: [0.005], epochs: [3], batch: 1}
