# The GP paper's transfer setting, sized for a CPU: labels from one domain, and unlabelled images from another.
# heatcount train SOURCE --unlabeled TARGET --config gp-transfer
extends: small
arch: gpnet
arch_options: {backbone: resnet18, visible_only: true}
method: gp
steps: 1000
learning_rate: 2.0e-4
