# The head of `large` that ships in the package. Its cached features take 35 GB of disk while it runs.
after: bundled-data
stages:
  head:
    data:
      - {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10, repeat: 4}
      - {path: $HEATCOUNT_DATA/shanghai-a, repeat: 2}
      - {path: $HEATCOUNT_DATA/hit-uav, repeat: 2}
      - {path: $HEATCOUNT_DATA/msrs, repeat: 3}
      - {path: $HEATCOUNT_DATA/mfnet, repeat: 3}
      - {path: $HEATCOUNT_DATA/penn-fudan, repeat: 2}
      - {path: $HEATCOUNT_DATA/coco, repeat: 5}
      - {path: "${detected}", repeat: 3}
      - {path: "${far_rgb}", repeat: 2}
      - {path: "${far_thermal}", repeat: 2}
    arch: large
    arch_options: {width: 96, context_layers: 2}
    method: supervised
    method_options: {decay: 0.999}
    views: 2
    augment_options: {on_person: 0.3, plain_views: 1, scale: [0.45, 1.0], black_hot: 0.3, false_colour: 0.3, grain: 0.2}
    loss_options: {count_weight: 1, region_weight: 1}
    steps: 9000
    batch_size: 8
    crop: 288
    weight_decay: 0.1
    validate_from: 1
    save_every: 500
    precision: bf16-mixed  # on a CPU without AVX-512 BF16, 32 is faster
  large:
    kind: calibrate
    model: "${head}"
    cameras: [$HEATCOUNT_DATA/brt, $HEATCOUNT_DATA/llvip]
