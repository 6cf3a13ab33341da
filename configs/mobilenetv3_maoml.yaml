# fruitzoo fit --config mobilenetv3_maoml --data.path DATA --out runs/mobilenet
#
# MAOML for a CPU: a neck and head on the frozen trunk, whose output is computed once.
model:
  class_path: Timm
  init_args:
    name: mobilenetv3_large_100.ra_in1k  # any timm name
    trains: neck
    size: 160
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
