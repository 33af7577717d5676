# A short run on visible images alone, for comparing methods on a CPU.
steps: 1500
batch_size: 4
crop: 192
augment_options: {scale: [0.7, 1.3], wide_scale_chance: 0, on_person: 0.3, invent_partner: 0, empty: 0}
freeze_norm_from: 0.3
clip_norm: 300
# The last step is kept: 40 held-out images are too few to choose by.
validate_every: 1500
