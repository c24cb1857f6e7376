"""The benchmark programs of hipBLASLt and rocBLAS, and those libraries' logs."""

from hipclaim_scripts.workloads.logs.blas import hipblaslt, records, rocblas

BLAS_TOOLS = (hipblaslt.TOOL, rocblas.TOOL, rocblas.HIPBLAS)
BLAS_LOGS = records.LOGS
