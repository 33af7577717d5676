# How `heatcount adapt` fits `lite`, or any network but `base`.
# One camera keeps its palette and its scale, and the images that it has.
init: lite
method: distill
method_options:
  teacher_recipe: adapt-teacher
  taught_ratio: 2
  rounded_up_from: 0.3  # this teacher is sure of the background, and shy of people unlike its few
steps: 900
batch_size: 2
crop: 192
optimizer: muon
learning_rate: 5.0e-4
rate_suits_steps: 200
save_every: 200
loss_options: {count_weight: 1, region_weight: 2}
augment_options:
  scale: [0.8, 1.25]
  wide_scale_chance: 0
  black_hot: 0
  false_colour: 0
  invent_partner: 0
  on_person: 0.3
  lose_rgb: 0.1
  lose_thermal: 0.05
