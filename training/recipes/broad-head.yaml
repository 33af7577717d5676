# How the head of bundled-large learns. That recipe gives it the data.
arch: large
arch_options: {width: 96, context_layers: 2}
method: supervised
method_options: {decay: 0.999}
views: 2
augment_options: {on_person: 0.3, plain_views: 1, scale: [0.45, 0.85], black_hot: 0.3, false_colour: 0.3, grain: 0.2}
loss_options: {count_weight: 1, region_weight: 1}
steps: 9000
batch_size: 6
crop: 288
weight_decay: 0.1
validate_every: 3000
save_every: 500
precision: bf16-mixed  # on a CPU without AVX-512 BF16, 32 is faster
