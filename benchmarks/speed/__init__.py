"""How fast hipclaim is, each figure beside its baseline. Run `python -m benchmarks.speed`."""
