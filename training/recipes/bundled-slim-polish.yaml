# A stage of bundled-lite. Its --init is a run of bundled-slim-finish.
# Its loss gives more weight to sparse scenes, and so to empty ones.
extends: bundled-slim-finish
method_options: {decay: 0.999}
loss_options: {count_weight: 3, region_weight: 5, crowd: 2}
steps: 14000
seed: 4
validate_every: 2000
