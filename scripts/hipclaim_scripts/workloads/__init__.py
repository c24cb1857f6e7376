"""The problems of a real workload, read from a log or a trace, for `add` and `covers`."""
