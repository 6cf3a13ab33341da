# fruitzoo fit --config paper/resnet152_maml --data.path DATA --out runs/resnet152_maml
#
# The paper gives the size, one learning rate, a batch of 250 and the epochs. We use the rate for
# both loops, with one inner step and Adam. We read the batch as photos: 5 tasks, each of 5 stages
# with 4 support and 6 query photos.
model:
  class_path: ResNet152
  init_args:
    trains: all
    size: 100
    loss: CrossEntropy
    inner_step:
      class_path: SecondOrder
      init_args: {lr: 7.0e-4, steps: 1}
    lr: 7.0e-4
data:
  shots: 4
  queries: 6
trainer:
  max_epochs: 5
  accumulate_grad_batches: 5  # tasks in a meta-update
