# How `heatcount adapt` fits `base` to frames that it has labelled itself.
# Those labels are only a little better than its own counts, so it must not move far.
extends: adapt-head
views: 1
learning_rate: 2.0e-4
augment_options: {lose_channels: 0}
