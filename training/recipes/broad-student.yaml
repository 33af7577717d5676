# How the student of broad-lite learns. That recipe gives it the data.
arch_options: {backbone: mobilenetv4_conv_small.e2400_r224_in1k, pyramid: true, width: 80}
method: distill
teacher: [large]
method_options: {taught_ratio: 1, weight: 1, decay: 0.995}
augment_options:
  {on_person: 0.4, invent_partner: 0.25, tilt: 0.2, scenery: 0.15, black_hot: 0.3, false_colour: 0.2, grain: 0.12}
loss_options: {count_weight: 0.5, region_weight: 0.5}
steps: 6000
batch_size: 5
crop: 224
optimizer: muon
learning_rate: 1.0e-3
lr_schedule: constant
weight_decay: 0.1
freeze_norm_from: 1
validate_every: 6000
save_every: 500
cache_mb: 7000
precision: "32"
