"""The flags that several of MIOpenDriver's operations have."""

from hipclaim.graph.node import Dims
from hipclaim_scripts.workloads.logs.flags import Flag, Flags, without_effect

COMMON = without_effect(iter="i", verify="V", time="t", wall="w", printconv="P")
RUNNING = without_effect(gpubuffer_check="~", tuning_policy="&", use_hip_graph="J")
PAD_VALUE = {"pad_val": Flag("r", "0", "padding is always zeros here")}
TYPES = {"": "fp32", "fp16": "fp16", "bfp16": "bf16"}
# `-F` in `pool` and `lrn`: whether the forward pass runs, and whether the backward one does.
PASSES = {"0": (True, True), "1": (True, False), "2": (False, True)}


def input_sizes(batch: int) -> dict[str, Flag]:
    return {
        "batchsize": Flag("n", str(batch)),
        "in_channels": Flag("c", "3"),
        "in_h": Flag("H", "32"),
        "in_w": Flag("W", "32"),
    }


class DriverFlags(Flags):
    def per_axis(self, prefix: str, axes: int) -> Dims:
        return tuple(self.integer(f"{prefix}_{axis}") for axis in "dhw"[-axes:])

    def input_dims(self, axes: int) -> Dims:
        return self.integer("batchsize"), self.integer("in_channels"), *self.per_axis("in", axes)

    def layout(self, name: str, axes: int) -> str:
        return self.choice(name, layouts(axes)) if self.text(name) else "channels_first"


def layouts(axes: int) -> dict[str, str]:
    spatial = "DHW"[-axes:]
    return {f"NC{spatial}": "channels_first", f"N{spatial}C": "channels_last"}
