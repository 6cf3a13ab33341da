# fruitzoo fit --config paper/blip2_qlora_ft --data.path DATA --out runs/blip2_qlora_ft
#
# BLIP-2's processor makes 224 px of the paper's 100. It gives 7 to 9 epochs for QLoRA, and no rank or optimiser.
model:
  class_path: Blip2
  init_args:
    name: Salesforce/blip2-flan-t5-xl
    trains: qlora
    rank: 8
    size: 224
    loss: CrossEntropy
    inner_step: null
    lr: 2.0e-4
data:
  batch_size: 3
trainer:
  max_epochs: 8
