# Sindagi et al. (ECCV 2020), Table 1: 5% labels, five trials. A reconstruction: the paper has no code, and does not
# give the length of training or the labelled images. Here the trials differ in their seed, not in their labels.
datasets:
  ShanghaiTech-A: {path: $HEATCOUNT_DATA/shanghaitech/part_A_final, holdout: 10}
  ShanghaiTech-B: {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10}
  UCF-QNRF: {path: $HEATCOUNT_DATA/UCF-QNRF_ECCV18, holdout: 10}
labeled: [5%]
seeds: [0, 1, 2, 3, 4]
settings: {arch_options: {visible_only: true}}
rows:
  Labels only: {config: gp, method: supervised}
  Ranking: {config: gp, method: ranking, method_options: {form: published}, baseline: Labels only}
  GP: {config: gp, baseline: Labels only}
published:
  ShanghaiTech-A: {GP: {5%: [102, null, null, null, 172]}}
  ShanghaiTech-B: {GP: {5%: [15.7, null, null, null, 27.9]}}
  UCF-QNRF: {GP: {5%: [160, null, null, null, 275]}}
notes:
  - The published figures are those of Sindagi et al. (ECCV 2020), as quoted by Qian et al. (TCSVT 2024).
