"""Dropout by seed. No generator is prescribed, so the mask that a plan dumps is the references'.

They want 0 or 1 in each element, and the same mask whenever a fill is repeated. This checks the
rest: that the mask keeps the right share, and that it follows the seed and the offset.
"""

from collections.abc import Iterator
from math import sqrt

import numpy as np

from hipclaim.claims.findings import Finding, FindingKind
from hipclaim.graph.arrays import every
from hipclaim.graph.node import Node
from hipclaim_runner.case.execution import Execution
from hipclaim_runner.case.judges import Expectations
from hipclaim_runner.case.kernels.generator import InputSource

_DEVIATIONS = 6
_LEAST_CHANCE = 2.0**-40
# Counters this far apart differ even to a generator that counts in blocks.
_FAR = 4100


def take_dumps(execution: Execution, expectations: Expectations) -> list[Finding]:
    """Once the plan has run on a new fill. Returns what is wrong with its masks."""
    faults = []
    for node in expectations.awaited:
        tensor, p = node.ports["rng_dump"], node.attrs["dropout_probability"]
        dump = expectations.prepared.download(execution.merged[tensor.uid], range(tensor.size))
        mask = expectations.dumps[tensor.uid] = np.where(dump == 0, 0.0, 1.0)
        allowed = _DEVIATIONS * sqrt(p * (1 - p) / mask.size) + 1 / mask.size
        if every(dump == mask) and abs(mask.mean() - (1 - p)) > allowed:
            wanted = f"a dropout_probability of {p:.4g} keeps {1 - p:.4g} within {allowed:.2g}"
            fault = f"{tensor.label} keeps {mask.mean():.4g} of its elements, but {wanted}"
            faults.append(Finding(FindingKind.BAD_RESULT, fault, tensor=tensor.label))
    return faults


def other_counters(expectations: Expectations) -> Iterator[tuple[Node, str, list[InputSource]]]:
    """Values for each seed and offset, each of which must give another mask than the one before.

    Fills change both at once, so one hides the other.
    """
    for node in expectations.case.graph.nodes:
        dump = node.ports.get("rng_dump")
        if not (dump and dump.uid in expectations.dumps and _never_recurs(node)):
            continue
        for port in (port for port in ("seed", "offset") if port in node.ports):
            tensor = node.ports[port]
            if (source := expectations.sources.get(tensor.uid)) and tensor.value is None:
                far = _FAR if abs(source.values().item()) < _FAR / 2 else 0
                values = (far, far + 1) if port == "seed" and not tensor.type.is_float else (far,)
                yield node, port, [InputSource(tensor, np.array([v], float)) for v in values]


def unchanged(node: Node, port: str, *both: Expectations) -> Finding | None:
    """The fault, if two calls that differ in this counter alone dumped one mask."""
    tensor = node.ports["rng_dump"]
    if not every(both[0].dumps[tensor.uid] == both[1].dumps[tensor.uid]):
        return None
    one, other = (each.sources[node.ports[port].uid].values().item() for each in both)
    fault = f"{tensor.label} is the same for the {port}s {one:.0f} and {other:.0f}"
    return Finding(FindingKind.BAD_RESULT, fault, tensor=tensor.label)


def _never_recurs(node: Node) -> bool:
    """Whether two honest masks are all but sure to differ."""
    p = node.attrs["dropout_probability"]
    return bool((p**2 + (1 - p) ** 2) ** node.ports["rng_dump"].size < _LEAST_CHANCE)
