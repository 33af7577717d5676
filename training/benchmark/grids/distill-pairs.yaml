# `distill` on real pairs of sparse scenes: MSRS with 21 labelled pairs, in short runs.
# Both rows get the same labelled crops, augmentation, loss and weight averaging.
datasets:
  MSRS: $HEATCOUNT_DATA/msrs
labeled: [10%]
seeds: [0, 1, 2]
split: val
settings:
  steps: 600
  batch_size: 4
  crop: 160
  method_options: {decay: 0.99}
  augment_options: {on_person: 0.5, black_hot: 0, false_colour: 0}
rows:
  supervised: {config: distill, method: supervised}
  distill: {config: distill, method_options: {taught_ratio: 1, weight: 1}, baseline: supervised}
