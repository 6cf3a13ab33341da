# fruitzoo fit --config resnet50_maoml --data.path DATA --out runs/r50
#
# MAOML for a CPU: a neck and head on the frozen trunk, whose output is computed once.
model:
  class_path: ResNet50
  init_args:
    trains: neck
    size: 100
    loss: Corn  # or CrossEntropy
    inner_step:  # or FirstOrder, HeadOnly or ClosedForm; null fine-tunes
      class_path: SecondOrder
      init_args: {lr: 0.05, steps: 1}
    lr: 0.0005
    weight_decay: 0.05
    cosine: true
data:
  shots: 4
  queries: 4
  episodes: 120
  copies: 7
trainer:
  max_epochs: 8
  accumulate_grad_batches: 4  # tasks in a meta-update
