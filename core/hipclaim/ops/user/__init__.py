"""Ops that users define: a formula in NumPy or PyTorch, and what its inputs may hold."""
