# The benchmark's port is not published. Three rounds of IRAST's length stand in for the authors' ten longer ones.
extends: benchmark-irast
arch: mtcp
arch_options: {shared_encoder: true}
method: mtcp
method_options: {form: published, rounds: 3}
loss: mtcp
steps: 420000
weight_decay: 5.0e-4
halve_every: 0.15
