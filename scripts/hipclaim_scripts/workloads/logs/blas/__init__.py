"""The benchmark programs of hipBLASLt and rocBLAS, and those libraries' logs."""
