extends: benchmark
arch: defnet
batch_size: 2
