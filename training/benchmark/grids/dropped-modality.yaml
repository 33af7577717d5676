# Does masked-teacher's student learn more when it sometimes loses one image of a pair? Real pairs, sized for a CPU.
datasets:
  MSRS: $HEATCOUNT_DATA/msrs
labeled: [10%]
seeds: [0, 1, 2]
split: val
settings: {learning_rate: 5.0e-4, loss_options: {crowd: null}}
rows:
  supervised: {config: small, method: supervised}
  both images: {config: small, method: masked-teacher, baseline: supervised}
  dropping: {config: small, method: masked-teacher, method_options: {drop_modality: 0.3}, baseline: supervised}
