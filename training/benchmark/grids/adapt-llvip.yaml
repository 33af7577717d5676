# `heatcount adapt` on a street camera at night that the bundled model never saw, with 6 of 30 pairs labelled.
datasets:
  LLVIP: $HEATCOUNT_DATA/llvip
labeled: [20%]
rows:
  before: {model: bundled}
  evenly spaced: {adapt: {frames: even}}
