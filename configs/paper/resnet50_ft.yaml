# fruitzoo fit --config paper/resnet50_ft --data.path DATA --out runs/resnet50_ft
#
# The paper gives the size, learning rate, batch and epochs. Adam is our choice.
model:
  class_path: ResNet50
  init_args:
    trains: all
    size: 100
    loss: CrossEntropy
    inner_step: null
    lr: 7.0e-5
data:
  batch_size: 150
trainer:
  max_epochs: 14
