# fruitzoo study --config paper --data.path DATA
#
# The paper's whole table, for a machine with a large GPU. Each grid is the paper's learning rate, a third of it
# and three times it. Its hyperparameters are read as in configs/paper.
data:
  shots: 4
  validation_shots: 3
seeds: [0, 1, 2]
backbones:
  ResNet-50:
    backbone: resnet50
    settings: {trains: all, size: 100}
    fine_tuning: &resnet_ft {lr: [2.3e-5, 7.0e-5, 2.1e-4], inner_lr: [7.0e-4], epochs: [14], batch: 150}
    meta_learning: &resnet_meta {lr: [2.3e-4, 7.0e-4, 2.1e-3], inner_lr: [7.0e-4], epochs: [5], batch: 5}
  ResNet-152:
    backbone: resnet152
    settings: {trains: all, size: 100}
    fine_tuning: *resnet_ft
    meta_learning: *resnet_meta
  BLIP-2 flan-T5-XL, QLoRA:
    backbone: blip2
    settings: {trains: qlora}
    fine_tuning: &qlora_ft {lr: [6.7e-5, 2.0e-4, 6.0e-4], inner_lr: [6.0e-4], epochs: [8], batch: 3}
    meta_learning: &qlora_meta {lr: [2.0e-4, 6.0e-4, 1.8e-3], inner_lr: [6.0e-4], epochs: [8], batch: 2}
  Qwen2-VL-2B, QLoRA:
    backbone: qwen2_vl
    settings: {name: Qwen/Qwen2-VL-2B-Instruct, trains: qlora}
    fine_tuning: *qlora_ft
    meta_learning: *qlora_meta
  Qwen2-VL-2B, all weights:
    backbone: qwen2_vl
    settings: {name: Qwen/Qwen2-VL-2B-Instruct, trains: all}
    fine_tuning: &whole {lr: [2.3e-4, 7.0e-4, 2.1e-3], inner_lr: [7.0e-4], epochs: [10], batch: 2}
    meta_learning: *whole
  Qwen2-VL-7B, QLoRA:
    backbone: qwen2_vl
    settings: {name: Qwen/Qwen2-VL-7B-Instruct, trains: qlora}
    fine_tuning: *qlora_ft
    meta_learning: *qlora_meta
