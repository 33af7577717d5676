# A head of `large` for many cameras. Its cached features take 35 GB of disk while it runs.
after: broad-data
stages:
  head:
    extends: broad-head
    data:
      - {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10, repeat: 6}
      - {path: $HEATCOUNT_DATA/shanghai-a, repeat: 2}
      - {path: $HEATCOUNT_DATA/hit-uav, repeat: 3}
      - {path: $HEATCOUNT_DATA/msrs, repeat: 3}
      - {path: $HEATCOUNT_DATA/mfnet, repeat: 3}
      - {path: $HEATCOUNT_DATA/penn-fudan, repeat: 3}
      - {path: $HEATCOUNT_DATA/coco, repeat: 5}
      - {path: "${detected}", repeat: 2}
      - {path: "${far_rgb}", repeat: 3}
      - {path: "${far_thermal}"}
      - {path: "${steep_rgb}", repeat: 5}
      - {path: "${ground_thermal}", repeat: 5}
  large:
    kind: calibrate
    model: "${head}"
    cameras: [$HEATCOUNT_DATA/brt, $HEATCOUNT_DATA/llvip]
