"""Correct kernels, and small edits that break them. docs/reference/faults.md has the method."""
