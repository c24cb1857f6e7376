"""Translates inline assembly to the IR and the intrinsics that mean the same on the GPU."""
