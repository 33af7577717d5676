# The teacher of `heatcount adapt`: the bundled head, tuned to one camera.
# With every channel, it memorises its few frames and undercounts on the others.
init: large
method: supervised
steps: 250
batch_size: 4
crop: 288  # about what the head sees around a person
views: 4
learning_rate: 1.0e-3
loss_options: {count_weight: 1, region_weight: 2}
augment_options:
  scale: [0.8, 1.25]
  black_hot: 0
  false_colour: 0
  on_person: 0.5
  lose_rgb: 0.1
  lose_thermal: 0.05
  lose_channels: 0.5
