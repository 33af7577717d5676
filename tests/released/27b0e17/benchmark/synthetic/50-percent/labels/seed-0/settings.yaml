format_version: 1
data:
- path: data
  class:
  - person
  point: 0.1
  lone: null
  holdout: null
  repeat: 1
labeled: 50%
labeled_list: null
unlabeled: []
val: []
arch: lite
arch_options:
  backbone: mobilenetv3_small_050
  width: 8
pretrain_options: {}
pretrained: false
backbone_weights: null
init: null
max_side: 2048
method: supervised
method_options:
  keep: teacher
  decay: 0.99
  decay_warmup: true
teacher: []
loss: poisson
loss_options:
  sigma: 4.0
  count_weight: 0.5
  region_weight: 0.5
  region: 64
  crowd: 5.0
augment: robust
augment_options:
  scale:
  - 0.75
  - 1.33
  wide_scale:
  - 0.4
  - 2.5
  wide_scale_chance: 0.2
  on_person: 0.4
  misalignment: 3
  black_hot: 0.2
  false_colour: 0.25
  lose_rgb: 0.2
  lose_thermal: 0.2
  invent_partner: 0.4
  empty: 0.015
views: null
steps: 6
epochs: null
batch_size: 2
crop: 64
seed: 0
optimizer: adamw
learning_rate: 0.01
weight_decay: 0.01
lr_schedule: cosine
halve_every: 0.25
warmup: 0.03
clip_norm: 100.0
freeze_norm_from: 0.5
precision: '32'
protocol: exact
validate_every: null
validate_from: 0.0
device: cpu
workers: null
cache_mb: 2048
cache_dir: benchmark/features
save_every: 3
