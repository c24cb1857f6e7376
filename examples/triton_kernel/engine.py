from kernel import rms_norm

from hipclaim import FunctionEngine


class Engine(FunctionEngine):
    name = "MY_KERNELS"
    functions = {"Rms": rms_norm}  # noqa: RUF012
