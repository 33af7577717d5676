# The fifth stage of the bundled model: give the run folder of the fourth as --init.
# Its loss gives more weight to sparse scenes, and so to empty ones.
extends: bundled-slim-finish
method_options: {decay: 0.999}
loss_options: {count_weight: 3, region_weight: 5, crowd: 2}
steps: 14000
seed: 4
validate_every: 2000
