# A stage of bundled-lite. Its --init is a run of `bundled`.
# Crops centred on people teach quickly, but also teach that people are common, and backgrounds get counted.
# This stage places most crops at random, weighs count errors more, and trains with the statistics that it counts with.
extends: bundled
augment_options: {on_person: 0.15, invent_partner: 0.25}
loss_options: {count_weight: 1, region_weight: 2}
steps: 3500
learning_rate: 5.0e-4
freeze_norm_from: 0
seed: 1
validate_every: 350
validate_from: 0.7
