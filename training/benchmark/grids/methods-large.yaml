# Each method beside its own network on labels alone, on the cached features of frozen DINOv2. A run takes a minute.
datasets:
  ShanghaiTech-B: {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10}
labeled: [5%]
seeds: [0, 1, 2]
split: val
settings: {steps: 800, batch_size: 4, cache_mb: 6000}
rows: {}
