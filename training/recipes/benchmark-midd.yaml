# The benchmark only profiles this network. These are the settings under which it trains the others.
extends: benchmark
arch: midd
