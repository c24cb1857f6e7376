"""Handing cases to processes and getting their rows back, through pytest and pytest-xdist."""
