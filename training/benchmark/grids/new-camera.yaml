# Adapting the bundled model to a camera that it has never seen, with a fifth of the labels.
datasets:
  LLVIP: $HEATCOUNT_DATA/llvip
labeled: [20%]
seeds: [0]
rows:
  before: {model: bundled}
  supervised: {config: adapt, method: supervised}
  masked-teacher: {config: adapt, method: masked-teacher, baseline: supervised}
