# How the student of bundled-lite learns from `large`. That recipe gives it the data and the starting model.
method: distill
teacher: [large]
method_options: {taught_ratio: 1, weight: 1, decay: 0.995}
augment_options:
  {on_person: 0.25, invent_partner: 0.25, tilt: 0.15, scenery: 0.15, black_hot: 0.35, false_colour: 0.15, grain: 0.1}
loss_options: {count_weight: 2, region_weight: 2, crowd: 3}
steps: 1500
batch_size: 6
crop: 192
optimizer: muon
learning_rate: 7.0e-4
weight_decay: 0.05
validate_from: 1
save_every: 500
cache_mb: 5000
