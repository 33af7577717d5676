# Each method beside its own network on labels alone, on the cached features of frozen DINOv2. A run takes a minute.
datasets:
  ShanghaiTech-B: {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10}
labeled: [5%]
seeds: [0, 1, 2]
split: val
settings:
  steps: 800
  batch_size: 4
  crop: 192
  augment_options: {on_person: 0.15}
  freeze_norm_from: 0.3
  validate_from: 1
  save_every: 800
rows:
  gpnet network: &gpnet
    arch: gpnet
    arch_options: &dinov2 {backbone: vit_small_patch14_dinov2.lvd142m}
    learning_rate: 2.0e-3
    method: supervised
  ranking: {<<: *gpnet, method: ranking, baseline: gpnet network}
  mtcp network: &mtcp {<<: *gpnet, arch: mtcp, arch_options: {<<: *dinov2, width: 64, batch_norm: true}}
  mtcp: {<<: *mtcp, method: mtcp, baseline: mtcp network}
  dacount network: &dacount {<<: *gpnet, arch: dacount, learning_rate: 7.0e-4, steps: 600}
  dacount: {<<: *dacount, method: dacount, baseline: dacount network}
  irast network: &irast {<<: *mtcp, arch: irast}
  irast: {<<: *irast, method: irast, baseline: irast network}
  p3net network: &p3net {<<: *dacount, arch: p3net}
  p3net: {<<: *p3net, method: p3net, baseline: p3net network}
  large: &large {arch: large, loss_options: {crowd: null}, method: supervised}
  mean-teacher: {<<: *large, method: mean-teacher, method_options: {consistency_weight: 2000}, baseline: large}
  masked-teacher: {<<: *large, method: masked-teacher, baseline: large}
