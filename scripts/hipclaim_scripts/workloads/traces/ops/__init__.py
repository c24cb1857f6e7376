"""Each module maps the names of PyTorch ops to their converters, in `CONVERTERS`."""
