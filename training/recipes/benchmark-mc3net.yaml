extends: benchmark
arch: mc3net
