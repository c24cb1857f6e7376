"""Dropout by seed. No generator is prescribed, so the mask that a plan dumps is the references'.

They want 0 or 1 in each element, and the same mask whenever a fill is repeated. This checks the
rest: that the mask keeps the right share, and that it follows the seed and the offset.
"""

from collections.abc import Iterator
from math import sqrt

import numpy as np

from hipclaim.claims.findings import Finding, FindingKind
from hipclaim.graph.arrays import Values, every
from hipclaim.graph.node import Node
from hipclaim_runner.case.execution import Execution
from hipclaim_runner.case.judges import Expectations
from hipclaim_runner.case.kernels.generator import InputSource
from hipclaim_runner.case.prepared_device import PreparedDevice

_DEVIATIONS = 6
_LEAST_CHANCE = 2.0**-40
# Counters this far apart differ even to a generator that counts in blocks.
_FAR = 4100


class Dumps:
    def __init__(self, prepared: PreparedDevice) -> None:
        self._prepared = prepared
        self._first: dict[int, tuple[float, Values]] = {}  # By uid: a seed, and its mask.

    def take(self, execution: Execution, expectations: Expectations) -> list[Finding]:
        """Once the plan has run on a new fill. Returns what is wrong with its masks."""
        faults = []
        for node in expectations.awaited:
            tensor = node.ports["rng_dump"]
            dump = self._prepared.download(execution.merged[tensor.uid], range(tensor.size))
            mask = expectations.dumps[tensor.uid] = np.where(dump == 0, 0.0, 1.0)
            if every(dump == mask):
                faults += [
                    Finding(FindingKind.BAD_RESULT, f"{tensor.label} {fault}", tensor=tensor.label)
                    for fault in self._faults(node, mask, expectations)
                ]
        return faults

    def _faults(self, node: Node, mask: Values, expectations: Expectations) -> Iterator[str]:
        p, count = node.attrs["dropout_probability"], mask.size
        allowed = _DEVIATIONS * sqrt(p * (1 - p) / count) + 1 / count
        if abs(mask.mean() - (1 - p)) > allowed:
            wanted = f"a dropout_probability of {p:.4g} keeps {1 - p:.4g} within {allowed:.2g}"
            yield f"keeps {mask.mean():.4g} of its elements, but {wanted}"
        if "seed" in node.ports and (source := expectations.sources.get(node.ports["seed"].uid)):
            seed = source.values().item()
            other, first = self._first.setdefault(node.ports["rng_dump"].uid, (seed, mask))
            if seed != other and _never_recurs(node) and every(mask == first):
                yield f"is the same for the seeds {other:.0f} and {seed:.0f}"


def other_counters(expectations: Expectations) -> Iterator[tuple[Node, str, InputSource]]:
    """Another value for each seed and offset. Fills change both at once, so one hides the other."""
    for node in expectations.case.graph.nodes:
        dump = node.ports.get("rng_dump")
        if dump and dump.uid in expectations.dumps and _never_recurs(node):
            for port in ("seed", "offset"):
                source = (
                    expectations.sources.get(node.ports[port].uid) if port in node.ports else None
                )
                if source and source.tensor.value is None:
                    other = _FAR if abs(source.values().item()) < _FAR / 2 else 0
                    yield node, port, InputSource(source.tensor, np.array([other], float))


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
