# Sindagi et al. (ECCV 2020), reconstructed. Crop, batch, optimiser and λ are the paper's; the length is our choice.
arch: gpnet
arch_options: {backbone: resnet50}
method: gp
method_options: {form: published}
augment: benchmark
steps: 10000
batch_size: 24
crop: 256
optimizer: adam
learning_rate: 1.0e-4
weight_decay: 0
