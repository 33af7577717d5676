# For the paper's DDFM targets, add --set pretrain_options.fused=FOLDER.
extends: benchmark
arch: bm
pretrain_options: {epochs: 1000}
