# Trains `base` on from any model of its kind: heatcount train --config base-finish --init MODEL
# Crops centred on people teach quickly, but also teach that people are common, and clutter gets counted.
# So this places most crops at random, strews clutter and textures over them, and weighs count errors more.
extends: base-data
augment_options:
  on_person: 0.45
  clutter: 0.45
  textures: 0.12
  hard_light: 0.25
  haze: 0.1
  own_scale: 0.4
  person_size: [13, 110]
  wide_person_size: [7, 260]
  wide_chance: 0.14
  # As far as counting enlarges a frame.
  empty_scale: [0.45, 2.1]
  turn: 0.07
loss_options: {leeway: 0.2, poisson: {region_weight: 1.5}}
steps: 5000
learning_rate: 5.0e-4
backbone_rate: 0.04
seed: 1
