# A pyramid `lite` for many cameras, taught by the shipped `large`.
after: broad-data
stages:
  student:
    extends: broad-student
    data:
      - {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10, repeat: 5}
      - {path: $HEATCOUNT_DATA/shanghai-a, repeat: 2}
      - {path: $HEATCOUNT_DATA/hit-uav, repeat: 2}
      - {path: $HEATCOUNT_DATA/msrs, repeat: 3}
      - {path: $HEATCOUNT_DATA/mfnet, repeat: 3}
      - {path: $HEATCOUNT_DATA/penn-fudan, repeat: 2}
      - {path: $HEATCOUNT_DATA/coco, repeat: 5}
      - {path: "${detected}", repeat: 3}
      - {path: "${far_rgb}", repeat: 2}
      - {path: "${far_thermal}"}
      - {path: "${steep_rgb}", repeat: 3}
      - {path: "${ground_thermal}", repeat: 3}
      - {path: "${speckled_thermal}", repeat: 6}
  lite:
    kind: calibrate
    model: "${student}"
    cameras: [$HEATCOUNT_DATA/brt, $HEATCOUNT_DATA/llvip]
  lite_int8:
    kind: export
    model: "${lite}"
    precision: int8
    calibration_images: 16
    calibration:
      - $HEATCOUNT_DATA/shanghaitech/part_B_final
      - $HEATCOUNT_DATA/hit-uav
      - $HEATCOUNT_DATA/msrs
      - $HEATCOUNT_DATA/coco
      - $HEATCOUNT_DATA/m3svd
