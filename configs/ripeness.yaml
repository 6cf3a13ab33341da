# fruitzoo fit --config ripeness --data.path DATA --out runs/ripeness
#
# The default network, meta-trained through the closed-form head that `adapt` fits.
model:
  class_path: Ripeness
  init_args:
    loss: Corn
    inner_step: ClosedForm
    lr: 0.003
    weight_decay: 0.01
data:
  validation: 0  # a gain per feature cannot memorise photos, so every photo can calibrate the heads
  shots: 4
  queries: 8
  episodes: 120
  copies: 3
trainer:
  max_epochs: 5
  accumulate_grad_batches: 4  # tasks in a meta-update
