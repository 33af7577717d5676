# What the RGB-T benchmark's released code (Meng et al., arXiv 2606.03646) does for every network. It has one set of
# values for RGBT-CC and DroneRGBT, so give either as DATA, with --labeled 5%, 10% or 40%.
# Add --method supervised for a labels-only row, and score the result with `evaluate --protocol paper`.
method: mean-teacher
method_options:
  schedule: released
  keep: student
  decay: 0.999
  decay_warmup: false
  consistency_weight: 10
  ramp_epochs: 5
  labeled_epochs: 10
loss: bayesian
loss_options: {sigma: 8, background: reciprocal, background_ratio: 1}
augment: benchmark
epochs: 400
batch_size: 1
crop: 224
optimizer: adam
learning_rate: 5.0e-6
weight_decay: 1.0e-4
lr_schedule: constant
warmup: 0
clip_norm: null
precision: 32
protocol: paper
# From epoch 100 on. DroneRGBT has no validation split, so there the last checkpoint is kept.
validate_from: 0.25
# The state of the largest network is 2.5 GB.
save_every: 2000
