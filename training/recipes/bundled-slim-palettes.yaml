# A stage of bundled-lite. Its --init is a run of bundled-slim-polish.
# Without it, black-hot frames from the air have a third more error than white-hot ones.
extends: bundled-slim-polish
augment_options: {black_hot: 0.4, false_colour: 0.15}
steps: 8000
learning_rate: 2.5e-4
seed: 5
validate_every: 8000
