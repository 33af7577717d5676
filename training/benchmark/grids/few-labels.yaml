# Do unlabelled images help? ShanghaiTech B with 20 labelled images, sized for a CPU.
# Both rows get the same labelled crops, augmentation, loss and weight averaging.
datasets:
  ShanghaiTech-B: {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10}
labeled: [5%]
seeds: [0, 1, 2]
settings: {learning_rate: 5.0e-4, loss_options: {crowd: null}}
rows:
  supervised: {config: small, method: supervised}
  masked-teacher: {config: small, method: masked-teacher, baseline: supervised}
