# `lite` from a few labels and many unlabelled images, taught by `large`. About half an hour on one core.
# These ImageNet weights learn to count faster than timm's default for ResNet-18.
arch_options: {backbone: resnet18.tv_in1k}
method: distill
# Three taught crops for each labelled one, weighted so that every crop counts alike.
method_options: {taught_ratio: 3, weight: 3, decay: 0.997}
steps: 4800
batch_size: 2
crop: 192
learning_rate: 5.0e-4
freeze_norm_from: 0.3
augment_options: {scale: [0.7, 1.3], wide_scale_chance: 0, on_person: 0.25, invent_partner: 0, empty: 0}
loss_options: {crowd: 20}
clip_norm: 300
validate_from: 1
save_every: 500
