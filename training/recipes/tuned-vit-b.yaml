# For a few labelled crowds and a GPU: all of DINOv2-B learns, under the head of `base`.
arch: base
arch_options: {backbone: vit_base_patch14_dinov2.lvd142m, width: 128}
method: masked-teacher
loss: poisson
steps: 800
batch_size: 8
crop: 288
optimizer: muon
learning_rate: 1.0e-3
backbone_rate: 0.02
validate_from: 1
save_every: 800
