"""How rounding error grows. Nothing here knows an op or a device."""
