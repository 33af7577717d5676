# The GP method beside its own network on labels alone, on a ResNet-18 that learns.
# The runs are longer than those of the grid `methods`, in which even all the labels gain nothing over 5% of them.
datasets:
  ShanghaiTech-B: {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10}
labeled: [5%]
seeds: [0, 1, 2]
rows:
  gpnet network: &gpnet
    config: small
    arch: gpnet
    arch_options: {backbone: resnet18, visible_only: true}
    optimizer: muon
    learning_rate: 1.0e-3
    steps: 3000
    validate_every: 3000
    save_every: 1000
    method: supervised
  # Images of the labelled ones' own kind can weigh more than the default, which also suits another domain.
  gp: {<<: *gpnet, method: gp, method_options: {weight: 3}, baseline: gpnet network}
