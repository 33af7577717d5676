# How `heatcount adapt` fits `base` to one camera: its head alone learns, on cached features.
arch: base
method: supervised
backbone_rate: 0
steps: 200
batch_size: 4
crop: 288
views: 8
learning_rate: 1.0e-3
loss_options: {count_weight: 1, region_weight: 1}
# One camera keeps its palette, its scale and the images that it has.
augment_options:
  scale: [0.85, 1.18]
  black_hot: 0
  false_colour: 0
  on_person: 0.4
  lose_rgb: 0
  lose_thermal: 0
  lose_channels: 0.3  # with every channel, it memorises its few frames
