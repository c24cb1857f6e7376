"""Filling, poisoning and comparing on the device: each launcher beside its kernels."""
