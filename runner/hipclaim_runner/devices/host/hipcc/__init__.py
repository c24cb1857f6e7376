"""A hipcc whose programs run on the CPU, checked."""
