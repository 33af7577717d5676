# Trains `lite` on from any model of its kind: heatcount train --config lite-student --init MODEL
# It learns from the default model's data, and from that model's map of every crop.
extends: base-finish
unlabeled: [{path: $HEATCOUNT_DATA/m3svd, repeat: 2}, $HEATCOUNT_DATA/inria]
arch: lite
person_sizes: null
method: distill-crops
method_options: {decay: 0.999, unlabeled_ratio: 0.1}
loss: poisson
# A small network leaves a haze on all that it does not know, unless errors of the count weigh much.
loss_options: {count_weight: 1.5, region_weight: 3, crowd: 5}
# It counts a frame at the frame's own scale, so it must know people of every size.
augment_options:
  on_person: 0.3
  textures: 0.2
  hard_light: 0
  own_scale: 0
  person_size: [12, 130]
  wide_person_size: [8, 220]
  wide_chance: 0.1
  empty_scale: [0.45, 1.7]
steps: 5500
batch_size: 10
crop: 224
learning_rate: 7.0e-4
backbone_rate: null
weight_decay: 0.03
