"""As `small`, without the ops that are one formula. Deriving their bounds is most of that lane."""

from collections.abc import Iterator

from benchmarks.speed import small
from benchmarks.speed.figure import Figure, Options
from hipclaim.ops.registry import built_in_ops
from hipclaim.ops.user.op import UserOp


def measure(options: Options) -> Iterator[Figure]:
    ops = [op.name for op in built_in_ops() if not isinstance(op, UserOp)]
    return small.measure(options, ops, f"the {len(ops)} ops with twin references")
