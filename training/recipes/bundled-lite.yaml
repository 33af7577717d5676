# The `lite` that ships in the package, taught by the shipped `large`.
after: bundled-data
stages:
  student:
    extends: bundled-student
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
      - {path: "${far_thermal}", repeat: 2}
