# The `lite` that ships in the package. Its teacher is the default model, which the same command trains first.
after: bundled-base
stages:
  student:
    extends: lite-student
    arch_options: {slim: true, trim: true, whole_people: true}
    teacher: "${base}"
    more_data: [{path: "${mistakes}", repeat: 8}]
    steps: 40000
  lite:
    kind: calibrate
    model: "${student}"
    by_modality: false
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
