# Each published method beside its own network on labels alone, on ResNet-18 and sized for a CPU.
datasets:
  ShanghaiTech-B: {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10}
labeled: [5%]
seeds: [0, 1, 2]
rows:
  lite: &lite {config: small, learning_rate: 5.0e-4, loss_options: {crowd: null}, method: supervised}
  # The consistency is a mean over cells and this loss a sum, beside which the default weight of 10 does nothing.
  mean-teacher: {<<: *lite, method: mean-teacher, method_options: {consistency_weight: 2000}, baseline: lite}
  gpnet network: &gpnet
    config: small
    arch: gpnet
    arch_options: &resnet {backbone: resnet18, visible_only: true}
    learning_rate: 2.0e-4
    method: supervised
  ranking: {<<: *gpnet, method: ranking, baseline: gpnet network}
  irast network: &irast {<<: *gpnet, arch: irast, arch_options: {<<: *resnet, width: 128, batch_norm: true}}
  irast: {<<: *irast, method: irast, baseline: irast network}
  dacount network: {<<: *gpnet, arch: dacount}
  dacount: {<<: *gpnet, arch: dacount, method: dacount, baseline: dacount network}
  mtcp network: {<<: *irast, arch: mtcp}
  mtcp: {<<: *irast, arch: mtcp, method: mtcp, baseline: mtcp network}
  p3net network: {<<: *gpnet, arch: p3net}
  p3net: {<<: *gpnet, arch: p3net, method: p3net, baseline: p3net network}
