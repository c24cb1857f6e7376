"""A problem: its types, tensors and nodes, and the base class of ops. It imports `util` alone."""
