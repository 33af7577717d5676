# How the student of broad-lite learns. That recipe gives it the data.
arch_options: {backbone: mobilenetv4_conv_small.e2400_r224_in1k, pyramid: true, width: 80}
method: distill
teacher: [large]
method_options: {taught_ratio: 1, weight: 1, decay: 0.999}
augment_options:
  {on_person: 0.3, invent_partner: 0.25, tilt: 0.2, scenery: 0.15, black_hot: 0.3, false_colour: 0.2, grain: 0.12}
loss_options: {count_weight: 1, region_weight: 1}
steps: 30000
batch_size: 5
crop: 256
learning_rate: 1.5e-3
weight_decay: 0.05
freeze_norm_from: 0.75
validate_every: 5000
save_every: 500
cache_mb: 5000
precision: bf16-mixed  # on a CPU without AVX-512 BF16, 32 is faster
