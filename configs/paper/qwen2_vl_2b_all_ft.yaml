# fruitzoo fit --config paper/qwen2_vl_2b_all_ft --data.path DATA --out runs/qwen2_vl_2b_all_ft
#
# Qwen2-VL's processor makes 112 px of the paper's 100. It gives no optimiser.
model:
  class_path: Qwen2Vl
  init_args:
    name: Qwen/Qwen2-VL-2B-Instruct
    trains: all
    size: 112
    loss: CrossEntropy
    inner_step: null
    lr: 7.0e-4
data:
  batch_size: 2
trainer:
  max_epochs: 10
