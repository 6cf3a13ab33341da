# fruitzoo fit --config examples/own_backbone.yaml --data.path DATA --out runs/own
#
# Run it from the top of the checkout: a class_path is imported from the current folder.
model:
  class_path: GraderModule
  init_args:
    encoder: examples.own_backbone.SmallConvNet
    loss: examples.own_backbone.SoftLabels
    inner_step: FirstOrder
    lr: 0.003
data:
  episodes: 40
trainer:
  max_epochs: 5
