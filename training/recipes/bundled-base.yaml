# The default model, `bundled`. base-data says where the data sets must be. The two runs are sized for a GPU.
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
    steps: 4000
    batch_size: 32
    learning_rate: 1.0e-3
    backbone_rate: 0.025
    method_options: {decay: 0.997}
  student:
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
  int8:
    kind: export
    model: "${student}"
    precision: int8
    calibration_images: 3
    calibration:
      - $HEATCOUNT_DATA/msrs
      - $HEATCOUNT_DATA/hit-uav
      - $HEATCOUNT_DATA/shanghaitech/part_B_final
      - $HEATCOUNT_CORPUS/aerial
      - $HEATCOUNT_CORPUS/voc-people
  base:
    kind: calibrate
    model: "${int8}"
    by_modality: false
    most_frames: 30
    cameras:
      - $HEATCOUNT_DATA/brt
      - $HEATCOUNT_DATA/llvip
      - $HEATCOUNT_CORPUS/pets
      - $HEATCOUNT_CORPUS/low-drone::point=0.5
      - $HEATCOUNT_CORPUS/visdrone-district
      - $HEATCOUNT_CORPUS/unicamp
