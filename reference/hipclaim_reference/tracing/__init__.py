"""Running a NumPy formula so that each of its steps is seen, and handed to the noise."""
