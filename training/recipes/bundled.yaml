# The model that ships in the package. HEATCOUNT_DATA is the folder that holds the three data sets.
data:
  - {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10, repeat: 3}
  - {path: $HEATCOUNT_DATA/hit-uav, repeat: 1}
  - {path: $HEATCOUNT_DATA/msrs, repeat: 3}
arch: lite
method: supervised
method_options: {decay: 0.998}
loss: poisson
steps: 11000
batch_size: 8
crop: 256
learning_rate: 1.0e-3
weight_decay: 0.05
# Twice as fast as 32 on a CPU with AVX-512 BF16 or AMX, and slower on other CPUs.
precision: bf16-mixed
validate_every: 1000
