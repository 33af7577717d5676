# The first stage of bundled-lite: a whole ResNet-18 on three labelled sets.
# HEATCOUNT_DATA is the folder that holds the three data sets.
data:
  - {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10, repeat: 4}
  - {path: $HEATCOUNT_DATA/hit-uav, repeat: 2}
  - {path: $HEATCOUNT_DATA/msrs, repeat: 3}
arch: lite
method: supervised
method_options: {decay: 0.995}
loss: poisson
augment_options: {on_person: 0.6}
steps: 7000
batch_size: 8
crop: 224
learning_rate: 2.0e-3
weight_decay: 0.05
freeze_norm_from: 1
validate_every: 3500
precision: bf16-mixed  # on a CPU without AVX-512 BF16, 32 is faster
