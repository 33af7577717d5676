# A head on frozen DINOv2, from a few dozen labelled images. `distill` trains its own teachers by this recipe.
arch: large
steps: 1500
batch_size: 8
crop: 192
augment_options: {on_person: 0.15}
loss_options: {crowd: null}
validate_from: 1
