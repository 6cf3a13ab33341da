# fruitzoo fit --config smolvlm_maoml --data.path DATA --out runs/smolvlm
#
# MAOML on a vision-language model that a CPU can train: LoRA on its language model, with the vision tower frozen.
model:
  class_path: SmolVlm
  init_args:
    trains: lora  # or qlora, all or head
    size: 256  # a multiple of 64; at 128 the model no longer makes out a fruit
    loss: Corn
    inner_step:
      class_path: SecondOrder
      init_args: {lr: 0.005, steps: 1}
    lr: 0.0006
data:
  shots: 2
  queries: 2
  episodes: 12
  copies: 0
trainer:
  max_epochs: 3
