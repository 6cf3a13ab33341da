# fruitzoo fit --config mango_xgboost --data.path DATA --out runs/mango_xgboost
#
# The mango paper's recipe. It sees the whole photo, and so can learn the backdrop in place of the fruit.
kind: features
data:
  fruit: mango
  views: [front, back]
targets:
  ripeness:
    scale: [unripe, ripe]
    source_names: {unripe: P, ripe: K}
  grade:
    scale: [P, 1, 2]  # the Malaysian Standard, best first
features: paper
join: mean  # or concatenate
copies: 2
classifier: xgboost
grid:  # the paper searched 50 to 150 trees, rates of 0.05 to 0.2 and depths of 3 to 7
  n_estimators: [100]
  learning_rate: [0.1]
  max_depth: [5]
