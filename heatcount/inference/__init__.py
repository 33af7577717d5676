"""From a pair to a count: the `Counter`, its runtimes, tiling, intervals and regions."""
