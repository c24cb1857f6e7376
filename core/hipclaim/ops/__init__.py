"""One module for each family of ops, with its `OPS`. It may import `util` and `graph`."""
