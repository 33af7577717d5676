# The last stage of the bundled model: give the run folder of the third as --init. It does what bundled-finish does.
extends: bundled-slim
method_options: {decay: 0.997}
augment_options: {on_person: 0.15, invent_partner: 0.25, tilt: 0.15, scenery: 0.2}
loss_options: {count_weight: 1, region_weight: 2}
steps: 4000
batch_size: 8
crop: 256
learning_rate: 4.0e-4
freeze_norm_from: 0
seed: 3
validate_every: 500
validate_from: 0.7
