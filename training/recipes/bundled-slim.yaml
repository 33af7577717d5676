# A stage of bundled-lite. Its --init is what `heatcount slim` makes of a run of bundled-finish.
extends: bundled
data:
  - {path: $HEATCOUNT_DATA/shanghaitech/part_B_final, holdout: 10, repeat: 3}
  - {path: $HEATCOUNT_DATA/hit-uav, repeat: 2}
  - {path: $HEATCOUNT_DATA/msrs, repeat: 4}
method_options: {decay: 0.998}
augment_options: {on_person: 0.45, invent_partner: 0.25, tilt: 0.2, scenery: 0.2}
loss_options: {count_weight: 0.5, region_weight: 1}
steps: 14000
batch_size: 12
crop: 160
learning_rate: 1.5e-3
seed: 2
validate_every: 3500
