# `base`, taught by a DINOv2-B that first learns from the same labels. It needs a GPU.
# base-data says where the data sets must be.
stages:
  # Any model that counts fairly well will do to find hard negatives.
  # Not the Seneca flight, nor HIT-UAV: many of their "mistakes" are people who have no label.
  mistakes:
    kind: mine
    model: bundled
    data: &nobody
      - $HEATCOUNT_CORPUS/houses
      - $HEATCOUNT_CORPUS/voc-nobody
      - $HEATCOUNT_CORPUS/caliterra
  textures: {kind: textures, data: *nobody, most_squares: 200}
  thermal_textures: {kind: textures, data: [$HEATCOUNT_CORPUS/hit-uav], most_squares: 40}
  teacher:
    extends: base-finish
    more_data: &negatives
      - {path: "${mistakes}", repeat: 4}
      - {path: "${textures}", repeat: 7}
      - {path: "${thermal_textures}", repeat: 20}
    arch_options: {backbone: vit_base_patch14_dinov2.lvd142m, width: 128, whole_people: false}
    steps: 3500
    batch_size: 32
    learning_rate: 1.0e-3
    backbone_rate: 0.025
    method_options: {decay: 0.997}
  base:
    extends: base-finish
    more_data: *negatives
    unlabeled:
      - $HEATCOUNT_CORPUS/open-images
      - $HEATCOUNT_CORPUS/crossings
      - {path: $HEATCOUNT_CORPUS/street-from-above, repeat: 3}
      - {path: $HEATCOUNT_DATA/m3svd, repeat: 8}
      - {path: $HEATCOUNT_DATA/inria, repeat: 3}
    arch_options: {tunes_last_stage: true}
    teacher: "${teacher}"
    method: distill-crops
    method_options: {decay: 0.998, unlabeled_ratio: 0.33}
    augment_options: {unlabeled_scale: [0.25, 1.3]}
    steps: 12000
    batch_size: 48
    learning_rate: 1.2e-3
    backbone_rate: 0.045
    seed: 2
