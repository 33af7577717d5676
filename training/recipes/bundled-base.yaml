# A candidate for the default model. The model card says why it does not ship.
stages:
  begun:
    extends: base-data
    steps: 2500
    learning_rate: 1.5e-3
    backbone_rate: 0.03
  trained:
    extends: base-finish
    init: "${begun}"
  int8:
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
  base:
    kind: calibrate
    model: "${int8}"
    most_frames: 30
    cameras:
      - $HEATCOUNT_DATA/brt
      - $HEATCOUNT_DATA/llvip
      - $HEATCOUNT_CORPUS/pets
      - $HEATCOUNT_CORPUS/low-drone
