# `heatcount adapt` on a ceiling camera that the bundled model never saw, with 10 of 160 frames labelled.
datasets:
  BRT: $HEATCOUNT_DATA/brt
labeled: [6.25%]
rows:
  before: {model: bundled}
  evenly spaced: {adapt: {frames: even}}
  suggested: {adapt: {frames: suggest}}
