# How `heatcount adapt` fits `lite`, or any network but `base`, to frames that the default model has labelled.
extends: adapt-student
method: supervised
steps: 700
batch_size: 6
