# The head of `large` that ships in the package, which `adapt` starts its teacher from.
# HEATCOUNT_DATA is the folder that holds the data sets. The features take 15 GB of disk while it runs.
data:
  - {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10, repeat: 3}
  - {path: $HEATCOUNT_DATA/shanghai-a, repeat: 2}
  - {path: $HEATCOUNT_DATA/hit-uav}
  - {path: $HEATCOUNT_DATA/msrs, repeat: 2}
  - {path: $HEATCOUNT_DATA/mfnet, repeat: 2}
  - {path: $HEATCOUNT_DATA/penn-fudan, repeat: 2}
  - {path: $HEATCOUNT_DATA/coco, repeat: 3}
arch: large
arch_options: {width: 96}
method: supervised
method_options: {decay: 0.998}
views: 1
augment_options: {on_person: 0.25}
loss_options: {count_weight: 0.5, region_weight: 1}
steps: 7000
batch_size: 12
crop: 192
weight_decay: 0.05
validate_from: 1
save_every: 500
precision: bf16-mixed  # on a CPU without AVX-512 BF16, 32 is faster
