extends: benchmark
arch: cagnet
