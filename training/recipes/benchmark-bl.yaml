extends: benchmark
arch: bl
