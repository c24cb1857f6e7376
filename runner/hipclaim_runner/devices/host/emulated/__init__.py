"""The host as a real gfx target, for lanes: an engine's kernels run on the emulator."""
