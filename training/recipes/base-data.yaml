# What `base` learns from, and how its crops are made.
# HEATCOUNT_DATA holds the model card's data sets, and HEATCOUNT_CORPUS is the folder that `heatcount corpus` wrote.
data:
  # Crowds.
  - {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10, repeat: 32}
  - {path: $HEATCOUNT_DATA/shanghai-a, repeat: 7}
  # From above.
  - {path: $HEATCOUNT_CORPUS/aerial, repeat: 8}
  - {path: $HEATCOUNT_CORPUS/straight-down, point: 0.5, repeat: 12}
  - {path: $HEATCOUNT_CORPUS/football, repeat: 4}
  # Close by.
  - {path: $HEATCOUNT_CORPUS/coco-people, repeat: 3}
  - {path: $HEATCOUNT_CORPUS/voc-people, repeat: 2}
  - {path: $HEATCOUNT_DATA/penn-fudan, repeat: 4}
  - {path: $HEATCOUNT_DATA/coco, repeat: 3}
  # Nobody.
  - {path: $HEATCOUNT_CORPUS/voc-nobody}
  - {path: $HEATCOUNT_CORPUS/houses}
  - {path: $HEATCOUNT_CORPUS/caliterra, repeat: 10}
  - {path: $HEATCOUNT_CORPUS/seneca, repeat: 4}
  # Thermal.
  - {path: $HEATCOUNT_CORPUS/hit-uav, repeat: 7}
  # The corpus has these too. Listed here, the model also knows this copy as one that it has learnt from.
  - {path: $HEATCOUNT_DATA/hit-uav}
  - {path: $HEATCOUNT_CORPUS/asl-tid}
  - {path: $HEATCOUNT_CORPUS/avalanche}
  - {path: $HEATCOUNT_CORPUS/cheetahs, repeat: 4}
  # Pairs.
  - {path: $HEATCOUNT_DATA/msrs, repeat: 17}
  - {path: $HEATCOUNT_DATA/mfnet, repeat: 14}
# One small set alone would choose the checkpoint by chance.
val:
  - $HEATCOUNT_DATA/msrs
  - $HEATCOUNT_DATA/hit-uav
  - {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10}
  - $HEATCOUNT_CORPUS/aerial
  - $HEATCOUNT_CORPUS/houses
arch: base
arch_options: {whole_people: true}
person_sizes: [18, 80]
augment: mosaic
loss: sized
loss_options: {poisson: {crowd: 10}}
method: supervised
method_options: {decay: 0.998}
batch_size: 6
crop: 288
optimizer: muon
validate_from: 1
cache_mb: 4000
save_every: 250
precision: fastest
