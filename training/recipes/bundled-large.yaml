# The head of `large` that ships in the package. HEATCOUNT_DATA is the folder that holds the data sets.
# The cached features take 30 GB of disk. With --set cache_dir=DIR, the stages share them.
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
  # On the frames at their own scale, with fewer crops centred on people, and with speckled ground.
  finished_head:
    extends: broad-head
    init: "${head}"
    views: 1
    augment_options: {lose_channels: 0.1, on_person: 0.2}
    steps: 3000
    learning_rate: 1.0e-3
    seed: 1
    data:
      - {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10, repeat: 8}
      - {path: $HEATCOUNT_DATA/shanghai-a, repeat: 2}
      - {path: $HEATCOUNT_DATA/hit-uav, repeat: 4}
      - {path: $HEATCOUNT_DATA/msrs, repeat: 4}
      - {path: $HEATCOUNT_DATA/mfnet, repeat: 3}
      - {path: $HEATCOUNT_DATA/penn-fudan, repeat: 4}
      - {path: $HEATCOUNT_DATA/coco, repeat: 7}
      - {path: "${detected}", repeat: 2}
      - {path: "${far_rgb}", repeat: 2}
      - {path: "${steep_rgb}", repeat: 4}
      - {path: "${ground_thermal}", repeat: 3}
      - {path: "${speckled_thermal}", repeat: 10}
  large:
    kind: calibrate
    model: "${finished_head}"
    cameras: [$HEATCOUNT_DATA/brt, $HEATCOUNT_DATA/llvip]
