# fruitzoo fit --config paper/blip2_qlora_maoml --data.path DATA --out runs/blip2_qlora_maoml
#
# BLIP-2's processor makes 224 px of the paper's 100. We use its one rate for both loops, with one inner step,
# and read its batch of 2 as tasks, each with one support and one query photo a stage.
model:
  class_path: Blip2
  init_args:
    name: Salesforce/blip2-flan-t5-xl
    trains: qlora
    rank: 8
    size: 224
    loss: Corn
    inner_step:
      class_path: SecondOrder
      init_args: {lr: 6.0e-4, steps: 1}
    lr: 6.0e-4
data:
  shots: 1
  queries: 1
trainer:
  max_epochs: 8
  accumulate_grad_batches: 2  # tasks in a meta-update
