# The head of `large` that ships in the package. HEATCOUNT_DATA is the folder that holds the data sets.
# The cached features take 30 GB of disk. With --set cache_dir=DIR, the stages share them.
stages:
  detected:
    kind: detect
    data:
      - $HEATCOUNT_DATA/inria
      - $HEATCOUNT_DATA/m3svd
      - $HEATCOUNT_DATA/coco
      - $HEATCOUNT_DATA/videos/0113_1714_T.mp4
      - $HEATCOUNT_DATA/videos/0117_1620_T.mp4
      - $HEATCOUNT_DATA/videos/1207_1712_T.mp4
  far_rgb:
    kind: collage
    frames: 240
    sources:
      - {data: "${detected}", scale: [0.08, 0.3], weight: 4}
      - {data: $HEATCOUNT_DATA/penn-fudan, scale: [0.08, 0.3], weight: 2}
      - {data: $HEATCOUNT_DATA/coco, scale: [0.15, 0.5], weight: 3}
      - {data: "$HEATCOUNT_DATA/shanghaitech/part_B_final::holdout=10", scale: [0.2, 0.5], weight: 2}
      - {data: $HEATCOUNT_DATA/mfnet, scale: [0.3, 0.7]}
      - {data: $HEATCOUNT_DATA/hit-uav, scale: [0.8, 1.4]}
  far_thermal:
    kind: collage
    modality: thermal
    frames: 60
    sources:
      - {data: $HEATCOUNT_DATA/mfnet, scale: [0.2, 0.6], weight: 5}
      - {data: $HEATCOUNT_DATA/msrs, scale: [0.2, 0.6], weight: 3}
      - {data: "$HEATCOUNT_DATA/shanghaitech/part_B_final::holdout=10", scale: [0.25, 0.6]}
  steep_rgb:
    kind: collage
    frames: 220
    most_degrees: 60
    worn: 0.7
    sources:
      - {data: "$HEATCOUNT_DATA/shanghaitech/part_B_final::holdout=10", scale: [0.45, 1.2], weight: 5}
      - {data: "${detected}", scale: [0.2, 0.6], weight: 3}
      - {data: $HEATCOUNT_DATA/coco, scale: [0.3, 0.8], weight: 2}
      - {data: $HEATCOUNT_DATA/mfnet, scale: [0.6, 1.2]}
  ground_thermal:
    kind: collage
    modality: thermal
    frames: 140
    most_degrees: 40
    sources:
      - {data: $HEATCOUNT_DATA/hit-uav, scale: [0.5, 1.1], weight: 4}
      - {data: $HEATCOUNT_DATA/coco, scale: [0.3, 1.0], weight: 4}
      - {data: $HEATCOUNT_DATA/mfnet, scale: [0.4, 1.0]}
  # Without these, the warm speckle of a field or a wood is counted as a crowd.
  speckled_thermal:
    kind: collage
    modality: thermal
    frames: 70
    most_degrees: 90
    speckled: 1
    seed: 1
    sources:
      - {data: $HEATCOUNT_DATA/hit-uav, scale: [0.5, 1.1], weight: 3}
      - {data: $HEATCOUNT_DATA/coco, scale: [0.3, 0.8]}
  head: &head
    arch: large
    arch_options: {width: 96, context_layers: 2}
    method: supervised
    method_options: {decay: 0.999}
    views: 2
    augment_options: &looks
      {on_person: 0.3, plain_views: 1, scale: [0.45, 0.85], black_hot: 0.3, false_colour: 0.3, grain: 0.2}
    loss_options: {count_weight: 1, region_weight: 1}
    steps: 9000
    batch_size: 6
    crop: 288
    weight_decay: 0.1
    validate_every: 3000
    save_every: 500
    precision: fastest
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
    <<: *head
    init: "${head}"
    views: 1
    augment_options: {<<: *looks, lose_channels: 0.1, on_person: 0.2}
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
