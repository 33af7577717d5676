# The default model, `bundled`. base-data says where the data sets must be.
stages:
  begun:
    extends: base-data
    steps: 2500
    learning_rate: 1.5e-3
    backbone_rate: 0.03
    # The other sets' large pictures take minutes to count, so only the last stage is scored on them.
    val: &small_pictures
      - $HEATCOUNT_DATA/msrs
      - $HEATCOUNT_DATA/hit-uav
      - {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10}
  trained:
    extends: base-finish
    init: "${begun}"
    steps: 2500
    learning_rate: 1.0e-3
    val: *small_pictures
  # Mining counts thousands of whole pictures, which INT8 does several times faster.
  miner: &int8
    kind: export
    model: "${trained}"
    precision: int8
    calibration_images: 3
    calibration:
      - $HEATCOUNT_DATA/msrs
      - $HEATCOUNT_DATA/hit-uav
      - $HEATCOUNT_DATA/shanghaitech/part_B_final
      - $HEATCOUNT_CORPUS/aerial
      - $HEATCOUNT_CORPUS/voc-people
  # Not the Seneca flight: its worst "mistakes" are its own crew.
  mistakes:
    kind: mine
    model: "${miner}"
    data: &nobody
      - $HEATCOUNT_CORPUS/houses
      - $HEATCOUNT_CORPUS/voc-nobody
      - $HEATCOUNT_CORPUS/caliterra
  # Only the worst, a crowd in a plantation. Many of HIT-UAV's other "mistakes" are people who have no label.
  thermal_mistake: {kind: mine, model: "${miner}", data: [$HEATCOUNT_CORPUS/hit-uav], most_squares: 1}
  textures: {kind: textures, data: *nobody, most_squares: 200}
  thermal_textures: {kind: textures, data: [$HEATCOUNT_CORPUS/hit-uav], most_squares: 40}
  finished:
    extends: base-finish
    init: "${trained}"
    more_data:
      - {path: "${mistakes}", repeat: 6}
      - {path: "${thermal_mistake}", repeat: 250}
      - {path: "${textures}", repeat: 7}
      - {path: "${thermal_textures}", repeat: 15}
    steps: 4000
    seed: 2
  int8:
    <<: *int8
    model: "${finished}"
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
