"""The compiler, headers and runtime with which real HIP programs are built for the CPU."""
