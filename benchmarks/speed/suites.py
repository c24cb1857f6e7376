"""The suites that are timed. `python -m benchmarks.speed.suites NAME DIR` writes one."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import cycle
from math import ceil, isqrt, prod
from pathlib import Path

import click

from benchmarks.speed import resnet50, synthetic_claims
from hipclaim.authoring.form import Dice
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.authoring.problem import Draft, Problem
from hipclaim.authoring.registry import all_forms, form_named
from hipclaim.authoring.sweep import topology, write_sweep
from hipclaim.util.errors import HipclaimError

MANY = 15_000
ALL_OPS = tuple(form.op for form in all_forms())
CASES_IN_A_SWEEP = 100
STORAGES = ("fp32", "fp16", "bf16", "fp32", "fp16 channels_last", "bf16 padded", "fp32 unaligned")

# The project's own suite has this layer in other types.
_KNOWN_FAILURE = """
[[known_failures]]
archs = ["sm_90"]
filters = ["*Wrw_ResNet50.32x3x224x224_*_fp16_nchw"]
reason = "cuDNN's error on this sum of 401,408 terms is more than a few fp16 partial sums explain"
"""


def write_resnet(root: Path, scale: float = 1) -> int:
    """ResNet-50's convolutions in each direction and type. Each writer gives its count of cases."""
    count = 0
    for op in resnet50.DIRECTIONS:
        problems = [layer.problem(op) for layer in resnet50.layers(scale)]
        drafts = [problem.stored(dtype) for problem in problems for dtype in resnet50.TYPES]
        write_sweep(root / "bundles/quick" / op / "ResNet50", drafts)
        count += len(drafts)
    shutil.copytree(resnet50.PROJECT / "config", root / "config", dirs_exist_ok=True)
    with (root / "config/TORCH_ENGINE.toml").open("a") as config:
        config.write(_KNOWN_FAILURE)
    return count


def write_small(root: Path, scale: float = 1, ops: Sequence[str] = ALL_OPS) -> int:
    """As many cases of each op, drawn as by `add --random`. No two have the same problem."""
    total = round(MANY * scale)
    shares = [len(range(position, total, len(ops))) for position in range(len(ops))]
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(_write_op, root), ops, shares))
    return total


def write_claims(root: Path, scale: float = 1, copies: int | None = None) -> int:
    """The small suite with sidecars and reports/, in copies under different names.

    Unless they are given, a scale past 1 is made of copies, which are far quicker to write.
    """
    if copies is None:
        return write_claims(root, scale / ceil(scale), ceil(scale))
    count = write_small(root, scale)
    synthetic_claims.write(root, copies)
    return count * copies


def write_huge(root: Path, scale: float = 1) -> int:
    side = isqrt(round(2**32 * scale))
    # With the reference, fp16 takes 64 GiB. The 80 GiB of fp32 is more than an H100 has.
    draft = pointwise("abs", (side + 1, side + 3)).stored("fp16")
    write_sweep(root / "bundles/quick/Pointwise/Huge", [draft])
    return 1


def _write_op(root: Path, op: str, count: int) -> None:
    by_topology = defaultdict(list)
    for _, draft in zip(range(count), _drawn(op), strict=False):
        by_topology[topology(draft.graph)].append(draft)
    sweeps = (
        drafts[start : start + CASES_IN_A_SWEEP]
        for drafts in by_topology.values()
        for start in range(0, len(drafts), CASES_IN_A_SWEEP)
    )
    for number, sweep in enumerate(sweeps):
        write_sweep(root / "bundles/quick" / op / f"{synthetic_claims.FIRST_SET}{number}", sweep)


def _drawn(op: str) -> Iterator[Draft]:
    form, dice, seen = form_named(op)[0], Dice(op, {}), set()
    for storage in cycle(STORAGES):
        with suppress(HipclaimError):  # An invalid draw.
            # One draw alone is smaller than the project's quick cases.
            problem = max((form.build(**form.draw(dice)) for _ in range(3)), key=_elements)
            shape = repr((problem.steps, problem.operands))
            if shape not in seen:
                seen.add(shape)
                yield problem.stored(storage)


def _elements(problem: Problem) -> int:
    return sum(prod(operand.dims) for operand in problem.operands.values())


WRITERS: dict[str, Callable[[Path, float], int]] = {
    "resnet": write_resnet,
    "small": write_small,
    "claims": write_claims,
    "huge": write_huge,
}


@click.command()
@click.argument("name", type=click.Choice(list(WRITERS)))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--scale", type=click.FloatRange(0, 10, min_open=True), default=1.0)
def main(name: str, folder: Path, scale: float) -> None:
    """Write a suite into FOLDER. --scale multiplies its cases, or for huge its elements."""
    if (folder / "bundles").exists():
        raise click.ClickException(f"{folder} holds a suite already")
    click.echo(f"{WRITERS[name](folder, scale)} cases in {folder}")


if __name__ == "__main__":
    main()
