# The most accurate from a few labelled crowds: `large` on DINOv2-B, which two heads of its own kind teach.
# Its features take three times as long as those of DINOv2-S, and twice the room.
extends: large
arch_options: {backbone: vit_base_patch14_dinov2.lvd142m}
method: distill
method_options: {teacher_backbone: vit_base_patch14_dinov2.lvd142m, heads: 2}
