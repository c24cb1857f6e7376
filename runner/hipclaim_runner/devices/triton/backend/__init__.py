"""A back end that Triton finds by its entry point, for a process that has hipclaim and no GPU.

A kernel's module may question the driver as it is imported, long before `hipclaim.check` has a
worker. Every `import triton` loads this package, so it must ask nothing of Triton's release.
"""
