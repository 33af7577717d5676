# Data for models that meet many cameras, beside the labelled sets in $HEATCOUNT_DATA.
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
