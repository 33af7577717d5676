# The `lite` that ships in the package. HEATCOUNT_DATA is the folder that holds the data sets.
after: broad-data
stages:
  # From the labels of three sets, a ResNet-18 learns to count, and is then cut down twice.
  whole: {extends: bundled}
  whole_finished: {extends: bundled-finish, init: "${whole}"}
  slimmed:
    kind: slim
    model: "${whole_finished}"
    data: &three_sets
      - $HEATCOUNT_DATA/shanghaitech/part_B_final::holdout=10
      - $HEATCOUNT_DATA/hit-uav
      - $HEATCOUNT_DATA/msrs
  slim: {extends: bundled-slim, init: "${slimmed}"}
  slim_finished: {extends: bundled-slim-finish, init: "${slim}"}
  polished: {extends: bundled-slim-polish, init: "${slim_finished}"}
  palettes: {extends: bundled-slim-palettes, init: "${polished}"}
  trimmed: {kind: slim, model: "${palettes}", data: *three_sets, steps: 700}
  # From the shipped `large` and all the sets, it then learns other cameras, and what is not a person.
  student:
    extends: broad-student
    init: "${trimmed}"
    data:
      - {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10, repeat: 6}
      - {path: $HEATCOUNT_DATA/shanghai-a, repeat: 1}
      - {path: $HEATCOUNT_DATA/hit-uav, repeat: 3}
      - {path: $HEATCOUNT_DATA/msrs, repeat: 3}
      - {path: $HEATCOUNT_DATA/mfnet, repeat: 3}
      - {path: $HEATCOUNT_DATA/penn-fudan, repeat: 3}
      - {path: $HEATCOUNT_DATA/coco, repeat: 7}
      - {path: "${detected}", repeat: 3}
      - {path: "${far_rgb}", repeat: 2}
      - {path: "${far_thermal}"}
      - {path: "${steep_rgb}", repeat: 3}
      - {path: "${ground_thermal}", repeat: 3}
      - {path: "${speckled_thermal}", repeat: 6}
  # The student counts clutter as faraway people. So this has fewer shrunken pictures, and weighs count errors more.
  finished_student:
    extends: broad-student
    init: "${student}"
    method_options: {decay: 0.997}
    augment_options: {on_person: 0.15, scale: [0.8, 1.33], wide_scale: [0.6, 2], wide_scale_chance: 0.15, tilt: 0.1, grain: 0.07}
    loss_options: {count_weight: 3, region_weight: 5, crowd: 2}
    steps: 2700
    batch_size: 5
    crop: 224
    learning_rate: 5.0e-4
    seed: 1
    data:
      - {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10, repeat: 7}
      - {path: $HEATCOUNT_DATA/shanghai-a}
      - {path: $HEATCOUNT_DATA/hit-uav, repeat: 3}
      - {path: $HEATCOUNT_DATA/msrs, repeat: 4}
      - {path: $HEATCOUNT_DATA/mfnet, repeat: 3}
      - {path: $HEATCOUNT_DATA/penn-fudan, repeat: 5}
      - {path: $HEATCOUNT_DATA/coco, repeat: 9}
      - {path: "${detected}", repeat: 3}
      - {path: "${far_rgb}"}
      - {path: "${steep_rgb}", repeat: 2}
      - {path: "${ground_thermal}", repeat: 2}
      - {path: "${speckled_thermal}", repeat: 4}
  # By itself, the finished student is worse on dense crowds and on streets than the model that it began as.
  mean: {kind: average, models: ["${finished_student}", "${trimmed}"]}
  lite:
    kind: calibrate
    model: "${mean}"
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
