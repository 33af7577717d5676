# The default model that ships in the package.
stages:
  begun:
    extends: base-data
    arch: base
    steps: 2500
    learning_rate: 1.5e-3
    backbone_rate: 0.03
  trained:
    extends: base-finish
    init: "${begun}"
