extends: benchmark
arch: dacount
arch_options: {shared_encoder: true}
method: dacount
method_options: {form: published, schedule: released, labeled_epochs: 10}
loss: dacount
loss_options: {pull: released}
augment_options: {largest_square: 128, least_weight: 0.3}
weight_decay: 1.0e-5
