"""Running a PyTorch formula step by step. Every module here imports PyTorch, which is optional."""
