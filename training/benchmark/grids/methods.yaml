# Each published method beside its own network on labels alone, on ResNet-18 and sized for a CPU.
datasets:
  ShanghaiTech-B: {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10}
labeled: [5%]
rows:
  lite: {config: small, method: supervised}
  mean-teacher: {config: small, method: mean-teacher, baseline: lite}
  gpnet network: &gpnet
    {config: small, arch: gpnet, arch_options: {backbone: resnet18}, learning_rate: 1.0e-4, method: supervised}
  gp: {<<: *gpnet, method: gp, baseline: gpnet network}
  ranking: {<<: *gpnet, method: ranking, baseline: gpnet network}
  irast network: &irast
    {config: small, arch: irast, arch_options: {backbone: resnet18, width: 128}, learning_rate: 1.0e-4, method: supervised}
  irast: {<<: *irast, method: irast, baseline: irast network}
  dacount network: &dacount
    {config: small, arch: dacount, arch_options: {backbone: resnet18}, learning_rate: 1.0e-4, method: supervised}
  dacount: {<<: *dacount, method: dacount, baseline: dacount network}
  mtcp network: &mtcp
    {config: small, arch: mtcp, arch_options: {backbone: resnet18, width: 128}, learning_rate: 1.0e-4, method: supervised}
  mtcp: {<<: *mtcp, method: mtcp, baseline: mtcp network}
  p3net network: &p3net
    {config: small, arch: p3net, arch_options: {backbone: resnet18}, learning_rate: 1.0e-4, method: supervised}
  p3net: {<<: *p3net, method: p3net, baseline: p3net network}
