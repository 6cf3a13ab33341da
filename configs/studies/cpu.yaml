# fruitzoo study --config cpu --data.path DATA
#
# The paper's study at a size for two cores: each trunk is frozen, and runs once for each photo.
# Every method gets the same grid, and sees as many photos in as many updates.
data:
  shots: 4
  validation_shots: 3
  test_shots: 10
seeds: [0, 1]
backbones:
  ResNet-50:
    backbone: resnet50
    settings: {trains: neck, size: 100}
    fine_tuning: &fine_tuning {lr: [0.0005, 0.002, 0.008], inner_lr: [0.005, 0.03], epochs: [20], inner_steps: 2, batch: 36}
    meta_learning: &meta_learning {<<: *fine_tuning, batch: 2}
  Default network:
    backbone: ripeness
    fine_tuning: &small {lr: [0.001, 0.004, 0.016], inner_lr: [0.01, 0.06], epochs: [20], inner_steps: 2, batch: 36}
    meta_learning: {<<: *small, batch: 2}
  SmolVLM-256M:
    backbone: smolvlm
    settings: {trains: head, size: 256}
    fine_tuning: *fine_tuning
    meta_learning: *meta_learning
