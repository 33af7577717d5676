# Can the small network learn what `large` does? ShanghaiTech B with 20 labelled images. One seed, for a run is long.
# The grid `few-labels` has `lite` on those labels alone.
datasets:
  ShanghaiTech-B: {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10}
labeled: [5%]
rows:
  distill: {config: distill}
