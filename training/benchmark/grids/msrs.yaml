# The RGB-T benchmark's protocol on real pairs that a CPU can manage: MSRS at 5, 10 and 40%, on frozen DINOv2.
# Every row has the same labelled crops and steps.
datasets:
  MSRS: $HEATCOUNT_DATA/msrs
labeled: [5%, 10%, 40%]
seeds: [0, 1, 2]
settings:
  arch: large
  steps: 300
  batch_size: 4
  crop: 192
  views: 2
  learning_rate: 2.0e-3
  # A head that sees every channel memorises so few frames.
  augment_options: {on_person: 0.3, lose_channels: 0.3}
  # The last step is kept. Choosing by 30 validation images would use more labels than the 5% and 10% rows have.
  validate_from: 1
  save_every: 300
rows:
  labels alone: {method: supervised}
  mean-teacher: {method: mean-teacher, method_options: {consistency_weight: 2000}, baseline: labels alone}
  masked-teacher: {method: masked-teacher, baseline: labels alone}
  distill: {method: distill, baseline: labels alone}
