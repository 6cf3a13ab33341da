# fruitzoo fit --config paper/qwen2_vl_2b_all_maoml --data.path DATA --out runs/qwen2_vl_2b_all_maoml
#
# Qwen2-VL's processor makes 112 px of the paper's 100. We use its one rate for both loops, with one inner step,
# and read its batch of 2 as tasks, each with one support and one query photo a stage.
model:
  class_path: Qwen2Vl
  init_args:
    name: Qwen/Qwen2-VL-2B-Instruct
    trains: all
    size: 112
    loss: Corn
    inner_step:
      class_path: SecondOrder
      init_args: {lr: 7.0e-4, steps: 1}
    lr: 7.0e-4
data:
  shots: 1
  queries: 1
trainer:
  max_epochs: 10
  accumulate_grad_batches: 2  # tasks in a meta-update
