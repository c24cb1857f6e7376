"""Making cases and sweeps, and merging sweeps. It may import all the rest of the core."""
