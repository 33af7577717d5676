# `large` on ShanghaiTech B with 20 labelled images, and whether it gains by teaching itself on the other 340.
# Give --set cache_dir=FOLDER, or each cell computes the same features again.
datasets:
  ShanghaiTech-B: {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10}
labeled: [5%]
seeds: [0, 1, 2]
rows:
  supervised: {config: large, method: supervised}
  distill: {config: large, method: distill, baseline: supervised}
  supervised ViT-B: {config: large-vit-b, method: supervised}
  distill ViT-B: {config: large-vit-b, baseline: supervised ViT-B}
