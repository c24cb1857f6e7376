"""The self-test's jobs that put real cases through hipclaim's own kernels, with no engine."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hipclaim.claims.finding_words import worded
from hipclaim.engine.plan import Numerics
from hipclaim.suite.case import Case
from hipclaim.suite.metadata import FILLS
from hipclaim.suite.suite import Suite
from hipclaim.util.printing import counted
from hipclaim_reference.evaluate import missing_kernels, missing_reference
from hipclaim_reference.sample import CHEAP, cost
from hipclaim_runner.case.blame import Progress, Stage
from hipclaim_runner.case.conditions import NAN, Conditions
from hipclaim_runner.case.execution import Execution
from hipclaim_runner.case.inputs import sources_for
from hipclaim_runner.case.judges import Expectations, ReferenceSelection, Unverifiable
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.self_test.probes import ProbeFailed

_CASES_AN_OP = 4
_LARGEST_TENSOR_BYTES = 2**20
_BOTH_REFERENCES = ReferenceSelection(golden=False, gpu=True, cpu=True, has_bounds=True)
_CONDITIONS = Conditions(NAN, "aligned", reverse=False)


def cases_by_op(suite: Suite) -> dict[str, list[Case]]:
    """A few small cases of the quick tier for each op that has references, spread over them all."""
    found = defaultdict(list)
    for entry in suite.entries(bundle for bundle in suite.bundles() if bundle.tier == "quick"):
        if _is_fit(case := entry.load()):
            for name in {node.op.name for node in case.graph.nodes if node.op}:
                found[name].append(case)
    return {op: cases[:: -(-len(cases) // _CASES_AN_OP)] for op, cases in sorted(found.items())}


def _is_fit(case: Case) -> bool:
    metadata, graph = case.metadata, case.graph
    if metadata.expected_rejection or metadata.no_gpu_reference or metadata.no_cpu_reference:
        return False
    if graph.updated or metadata.rules_json():  # The probes want plain buffers.
        return False
    if any("rng_dump" in node.ports for node in graph.nodes):  # Its references await a plan's mask.
        return False
    return (
        missing_reference(graph) is None
        and missing_kernels(graph) is None
        and all(t.nbytes <= _LARGEST_TENSOR_BYTES for t in graph.tensors.values())
        and cost(graph) <= CHEAP
    )


def poison(prepared: PreparedDevice, progress: Progress, *, cases: Sequence[Case]) -> str:
    case = next(case for case in cases if case.graph.outputs[0].type.is_float)
    output, sources = case.graph.outputs[0], sources_for(case, "own", None, Numerics())
    execution = Execution(prepared, case.graph, sources, 0, _CONDITIONS)
    if not np.isnan(prepared.download(execution.merged[output.uid], range(output.size))).all():
        raise ProbeFailed("a kernel does not read NaN from an unwritten output")
    if faults := execution.memory_faults():
        raise ProbeFailed(f"with nothing run, {worded(faults[:1])}")
    prepared.device.set_bytes(execution.buffers()[output.uid].address - 1, 0, 1)
    if not execution.memory_faults():
        raise ProbeFailed("a byte written before an output was not found")
    return "an unwritten output reads as NaN, and one stray byte is found"


def agreement(prepared: PreparedDevice, progress: Progress, *, cases: Sequence[Case]) -> str:
    for case in cases:
        for fill in FILLS:
            progress(Stage(f"on {case.test}, with the {fill} fill"))
            prepared.next_fill()
            sources = sources_for(case, fill, None, Numerics())
            wanted = Expectations(prepared, case, _BOTH_REFERENCES, fill, sources, Numerics())
            try:
                execution = Execution(prepared, case.graph, sources, 0, _CONDITIONS)
                wanted.compute(execution)
                for output in case.graph.outputs:
                    wanted.require_agreement(output, (0,) * len(output.dims))
            except Unverifiable as error:
                raise ProbeFailed(f"{case.test}, on the {fill} fill: {error}") from None
    return f"GPU and CPU agree on every fill of {counted(len(cases), 'case')}"
