# fruitzoo fit --config paper/qwen2_vl_7b_qlora_ft --data.path DATA --out runs/qwen2_vl_7b_qlora_ft
#
# Qwen2-VL's processor makes 112 px of the paper's 100. It gives 7 to 9 epochs for QLoRA, and no rank or optimiser.
model:
  class_path: Qwen2Vl
  init_args:
    name: Qwen/Qwen2-VL-7B-Instruct
    trains: qlora
    rank: 8
    size: 112
    loss: CrossEntropy
    inner_step: null
    lr: 2.0e-4
data:
  batch_size: 3
trainer:
  max_epochs: 8
