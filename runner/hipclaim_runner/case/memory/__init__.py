"""Device memory: the engine's guarded buffers, hipclaim's own, and copies back to the host."""
