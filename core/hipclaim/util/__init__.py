"""Plumbing that knows nothing of kernels or claims. It imports nothing else of hipclaim's."""
