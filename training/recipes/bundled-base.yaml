# The default model that ships in the package.
stages:
  trained:
    extends: base-data
    arch: base
    steps: 6600
    learning_rate: 1.5e-3
    backbone_rate: 0.03
