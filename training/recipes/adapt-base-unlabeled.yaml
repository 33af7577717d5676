# How `heatcount adapt` fits `base` to frames that it has labelled itself.
# Those labels are only a little better than its own counts. A head alone would learn their mistakes by heart;
# with the backbone learning from ever new crops, the mistakes of single frames average out.
arch: base
method: supervised
steps: 350
batch_size: 6
crop: 192
optimizer: muon
learning_rate: 6.0e-4
backbone_rate: 0.08
save_every: 200
loss_options: {count_weight: 1, region_weight: 1}
# One camera keeps its palette, its scale and the images that it has.
augment_options:
  scale: [0.75, 1.25]
  wide_scale_chance: 0
  black_hot: 0
  false_colour: 0
  invent_partner: 0
  empty: 0
  on_person: 0.4
  lose_rgb: 0
  lose_thermal: 0
