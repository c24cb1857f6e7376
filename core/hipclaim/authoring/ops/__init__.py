"""For each family of ops, a function from sizes and attributes to a problem with its outputs."""
