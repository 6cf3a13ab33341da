# fruitzoo fit --config ripeness-open --data.path DATA --out runs/open
#
# Zero-shot grading on SigLIP 2: each fruit's head comes from its name. DATA is on the standard scale.
model:
  class_path: Siglip2
  init_args:
    loss: CrossEntropy
    inner_step: FromText
    lr: 0.003
data:
  validation: 0
  shots: 1  # FromText looks at none
  queries: 16
  episodes: 48
  copies: 0
trainer:
  max_epochs: 5
  accumulate_grad_batches: 4  # tasks in a meta-update
