# A short run on visible images alone, for comparing methods on a CPU.
steps: 1500
batch_size: 4
crop: 192
augment: benchmark
validate_every: 500
