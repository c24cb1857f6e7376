"""The flags that several of MIOpenDriver's operations have."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from hipclaim.authoring.form import dims, positive
from hipclaim.authoring.problem import Draft
from hipclaim.graph.node import Dims
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.logs.flags import Flag, Flags, without_effect
from hipclaim_scripts.workloads.logs.tool import Made
from hipclaim_scripts.workloads.wanted import Assuming

COMMON = without_effect(iter="i", verify="V", time="t", wall="w", printconv="P")
RUNNING = without_effect(gpubuffer_check="~", tuning_policy="&", use_hip_graph="J")
PAD_VALUE = {"pad_val": Flag("r", "0", "padding is always zeros here")}
TYPES = {"": "fp32", "fp16": "fp16", "bfp16": "bf16"}
LOGGED_TYPES = TYPES | {"fp32": "fp32"}  # Some loggers name fp32 too.
FORWARD = {"forw": Flag("F", "1")}
PACKED = "the tensors are packed, with their dims in order"
# `-F`: whether the forward pass runs, and whether the backward one does.
PASSES = {"0": (True, True), "1": (True, False), "2": (False, True)}


class Driver(NamedTuple):
    flags: Mapping[str, Flag]
    suffixes: Sequence[str]  # Of its base, each of which names a type.
    drafts: Callable[[str, Sequence[str], bool], Iterable[Made]]  # By suffix, words and if logged.


def packed_if(is_logged: bool, draft: Draft) -> Assuming:
    """Most of the loggers print no strides."""
    return Assuming(draft, (PACKED,) * is_logged)


def input_sizes(batch: int) -> dict[str, Flag]:
    return {
        "batchsize": Flag("n", str(batch)),
        "in_channels": Flag("c", "3"),
        "in_h": Flag("H", "32"),
        "in_w": Flag("W", "32"),
    }


def per_axis_flags(named: Mapping[str, tuple[str, str]]) -> dict[str, Flag]:
    """From the letters for the depth, the height and the width, and the default of all three."""
    return {
        f"{name}_{axis}": Flag(short, default)
        for name, (shorts, default) in named.items()
        for axis, short in zip("dhw", shorts, strict=True)
    }


class DriverFlags(Flags):
    def per_axis(self, prefix: str, axes: int) -> Dims:
        return tuple(self.integer(f"{prefix}_{axis}") for axis in "dhw"[-axes:])

    def input_dims(self, axes: int) -> Dims:
        names = ("batchsize", "in_channels", *(f"in_{axis}" for axis in "dhw"[-axes:]))
        return tuple(self.read(name, positive) for name in names)

    def sizes_but_zeros(self) -> Dims:
        """Where a size of 0 leaves out its dim, and perhaps others."""
        names = {"n": "batchsize", "c": "in_channels", "d": "in_d", "h": "in_h", "w": "in_w"}
        forms = ([names[letter] for letter in form] for form in ("ncdhw", "nchw", "ncw", "nw"))
        kept = next((form for form in forms if all(map(self.integer, form))), ["batchsize"])
        return tuple(self.read(name, positive) for name in kept)

    def tensor(self, name: str) -> Dims:
        """Strides or a layout may follow the sizes, and only `pool` looks at those."""
        return self.read(name, lambda text: dims(text.partition(",")[0]))

    def axis(self, name: str, shape: Dims) -> int:
        if self.integer(name) not in range(len(shape)):
            raise self.refusal(name, "the input has no such dim")
        return self.integer(name)

    def require_whole(self, is_logged: bool, *last: str) -> None:
        """The logger prints one of these flags after all that describe the problem."""
        if is_logged and self.given.keys().isdisjoint(last):
            raise HipclaimError(f"MIOpen logs --{last[0]} too, so the line is cut off")

    def require_forward(self) -> None:
        if not self.choice("forw", PASSES)[0]:
            raise self.refusal("forw", "this operation has no backward pass")

    def layout(self, name: str, axes: int) -> str:
        return self.choice(name, layouts(axes)) if self.text(name) else "channels_first"


def layouts(axes: int) -> dict[str, str]:
    spatial = "DHW"[-axes:]
    return {f"NC{spatial}": "channels_first", f"N{spatial}C": "channels_last"}
