# A stage of bundled-lite. Its --init is a run of bundled-slim, and it does what bundled-finish does.
extends: bundled-slim
method_options: {decay: 0.997}
augment_options: {on_person: 0.15, invent_partner: 0.25, tilt: 0.15, scenery: 0.2}
loss_options: {count_weight: 2, region_weight: 4}
steps: 4500
batch_size: 8
crop: 224
learning_rate: 4.0e-4
freeze_norm_from: 0
seed: 3
validate_every: 1500
