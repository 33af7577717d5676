# Fits the bundled model to one camera, in minutes on a CPU.
init: bundled
steps: 300
batch_size: 4
crop: 192
learning_rate: 2.0e-4
# One camera keeps its palette and its scale.
augment_options: {black_hot: 0, false_colour: 0, wide_scale_chance: 0}
