extends: benchmark
arch: iadm
