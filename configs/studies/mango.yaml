# fruitzoo study --config mango --data.path DATA
#
# The mango paper's seven classifiers and four fusion schemes, and its search for gradient boosting's settings.
kind: features
data:
  views: [front, back]
targets:
  ripeness:
    scale: [unripe, ripe]
    source_names: {unripe: P, ripe: K}
  grade:
    scale: [P, 1, 2]  # the Malaysian Standard, best first
features: paper
copies: 2
search:
  n_estimators: [50, 100, 150]
  learning_rate: [0.05, 0.1, 0.2]
  max_depth: [3, 5, 7]
