# `lite` from a few labels and many unlabelled images, taught by `large`. About half an hour on one core.
# These ImageNet weights learn to count faster than timm's default for ResNet-18.
arch_options: {backbone: resnet18.tv_in1k}
method: distill
method_options: {taught_ratio: 3, decay: 0.998}
steps: 6500
batch_size: 1
crop: 224
learning_rate: 6.0e-4
warmup: 0.02
clip_norm: 20
# Batches this small would normalise a crowd away.
freeze_norm_from: 0.002
augment_options: {scale: [0.7, 1.3], wide_scale_chance: 0, on_person: 0.15, invent_partner: 0, empty: 0}
loss_options: {count_weight: 0.75, region_weight: 1}
validate_from: 1
save_every: 500
