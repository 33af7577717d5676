# The `lite` that ships in the package. Its teacher is the default model, which the same command trains first.
after: bundled-base
stages:
  student:
    extends: lite-student
    arch_options: {slim: true, trim: true, whole_people: true}
    teacher: "${base}"
    more_data: [{path: "${mistakes}", repeat: 8}]
    steps: 40000
  # A small network has mistakes of its own, such as a crowd on a tiled floor.
  students_mistakes:
    kind: mine
    model: "${student}"
    data:
      - $HEATCOUNT_CORPUS/hit-uav
      - $HEATCOUNT_CORPUS/houses
      - $HEATCOUNT_CORPUS/voc-nobody
      - $HEATCOUNT_CORPUS/caliterra
  finished_student:
    extends: lite-student
    init: "${student}"
    teacher: "${base}"
    more_data: [{path: "${students_mistakes}", repeat: 12}]
    method_options: {decay: 0.997}
    steps: 1200
    learning_rate: 3.0e-4
    seed: 2
  lite:
    kind: calibrate
    model: "${finished_student}"
    most_frames: 30
    cameras:
      - $HEATCOUNT_DATA/brt
      - $HEATCOUNT_DATA/llvip
      - $HEATCOUNT_CORPUS/pets
      - $HEATCOUNT_CORPUS/low-drone::point=0.5
      - $HEATCOUNT_CORPUS/visdrone-district
      - $HEATCOUNT_CORPUS/unicamp
  lite_int8:
    kind: export
    model: "${lite}"
    precision: int8
    calibration_images: 8
    calibration:
      - $HEATCOUNT_DATA/msrs
      - $HEATCOUNT_DATA/hit-uav
      - $HEATCOUNT_DATA/shanghaitech/part_B_final
      - $HEATCOUNT_DATA/m3svd
      - $HEATCOUNT_CORPUS/aerial
      - $HEATCOUNT_CORPUS/voc-people
