# Can the small network learn what `large` does? ShanghaiTech B with 20 labelled images. One seed, for a run is long.
# Both rows get the same labelled crops, augmentation, loss and weight averaging.
datasets:
  ShanghaiTech-B: {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10}
labeled: [5%]
rows:
  supervised: {config: distill, method: supervised}
  distill: {config: distill, baseline: supervised}
