# fruitzoo fit --config mango --data.path DATA --out runs/mango
#
# The zoo's `mango`: features of the fruit alone, and an ordinal model.
kind: features
data:
  fruit: mango
  views: [front, back]
targets:
  ripeness:
    scale: [unripe, ripe]
    source_names: {unripe: P, ripe: K}
    tint_noise: 0.02
  grade:
    scale: [P, 1, 2]  # the Malaysian Standard, best first
    tint_noise: 0.1  # so that another sheet, and so another white balance, leaves the grade as it is
features: fruit
copies: 0  # the features do not change when a photo is turned or relit
classifier: ordinal
grid:
  penalty: [0.001, 0.003, 0.01, 0.03]
