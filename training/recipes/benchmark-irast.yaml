# The benchmark's port is not published. The optimiser is that of IRAST's authors, and the steps are about those of
# their 120 epochs on RGBT-CC. They train on whole images, which the large crop stands in for.
extends: benchmark
arch: irast
arch_options: {shared_encoder: true}
method: irast
loss: irast
steps: 140000
crop: 448
learning_rate: 1.0e-6
weight_decay: 0
lr_schedule: halving
halve_every: 0.25
validate_every: 1000
validate_from: 0
