"""Making a case's executions ready, a round at a time: their buffers, and what is wanted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from hipclaim.claims.findings import Finding, FindingKind, Phase, Setup
from hipclaim.claims.verdict import Outcome
from hipclaim.suite.metadata import Fill
from hipclaim_runner.case.blame import EarlyEnd, Stage
from hipclaim_runner.case.conditions import (
    MOST_IN_A_ROUND,
    POISON_NAMES,
    Conditions,
    PlannedCall,
    rounds,
)
from hipclaim_runner.case.context import CaseContext
from hipclaim_runner.case.execution import Execution
from hipclaim_runner.case.inputs import has_edges, sources_for
from hipclaim_runner.case.judges import Expectations, ReferenceSelection, Unverifiable
from hipclaim_runner.case.kernels.generator import InputSource
from hipclaim_runner.devices.errors import OutOfMemory

Sources = Mapping[int, InputSource]  # By uid.

# For each element that a node writes, the GPU reference keeps an fp64 value and an fp32 bound.
_REFERENCE_BYTES = 12
# A workspace this many times its tensors, which the device cannot hold, is a mistake in arithmetic.
_ABSURD_WORKSPACE_RATIO = 100


@dataclass(frozen=True)
class PlanCall:
    """One call of the plan."""

    execution: Execution
    expectations: Expectations
    setup: Setup
    number: int = 0  # In its round, from 1, if the device queues the round's calls.

    def stamped(self, *findings: Finding) -> tuple[Finding, ...]:
        """As found in this call."""
        fill, setup = self.expectations.fill, self.setup
        return tuple(structs.replace(f, phase=Phase.RUN, fill=fill, setup=setup) for f in findings)


class Preparation:
    def __init__(self, context: CaseContext) -> None:
        self._context, self._prepared = context, context.prepared
        choice, kind = context.settings.reference, context.prepared.kind
        self._selection = ReferenceSelection.of(context.case, choice, kind, context.plan.numerics)
        self._latest: Expectations | None = None

    def rounds(self) -> Iterator[list[PlanCall]]:
        """Each takes over the memory of the one before it. Unless it is queued, it waits."""
        case, plan, settings = self._context.case, self._context.plan, self._context.settings
        fills = [fill for fill in settings.fills if self._selection.can_judge(fill)]
        if not fills:
            raise Unverifiable("golden data judges only the case's own fill")
        if "edges" in fills[1:] and not has_edges(case, settings.seed, plan.numerics):
            fills.remove("edges")
        is_small = self._require_room() * MOST_IN_A_ROUND <= self._prepared.kept_bytes
        return map(self._round, rounds(fills, together=is_small and self._prepared.waits_are_dear))

    def again(self, run: PlanCall, conditions: Conditions) -> PlanCall:
        """A round of one, on the inputs of a run in the latest round."""
        other = self._run(run.expectations, conditions, beside_others=False)
        self._prepared.device.synchronize()
        return other

    def can_judge(self, fill: Fill) -> bool:
        return self._selection.can_judge(fill)

    def alone(self, fill: Fill, conditions: Conditions, sources: Sources) -> PlanCall:
        """A round of one, on any inputs."""
        self._latest = None
        # Without what each has cached, which includes addresses on the device.
        fresh = {uid: replace(source) for uid, source in sources.items()}
        return self._round([(fill, conditions)], fresh)[0]

    def with_inputs(self, run: PlanCall, sources: Sources) -> PlanCall:
        """A round of one, as `run` but for some inputs. Its values are not for judging."""
        self._latest = None
        self._prepared.next_fill()
        sources = {uid: replace(source) for uid, source in sources.items()}
        selection = replace(self._selection, golden=False)
        expectations = replace(run.expectations, selection=selection, sources=sources, dumps={})
        other = self._run(expectations, run.execution.conditions, beside_others=False)
        expectations.queue_on_device(other.execution)
        self._prepared.device.synchronize()
        return other

    def _require_room(self) -> int:
        """Returns the bytes that one execution and its references take."""
        graph, prepared = self._context.case.graph, self._prepared
        workspace = self._context.plan.workspace_bytes
        needed = prepared.arena.mapped_bytes(graph.stored)
        if workspace > max(prepared.device.memory_bytes, _ABSURD_WORKSPACE_RATIO * needed):
            why = f"the plan asks for a workspace of {workspace} bytes"
            raise EarlyEnd(Outcome.ERROR, Finding(FindingKind.BAD_PLAN, why, phase=Phase.BUILD))
        needed += workspace
        if self._selection.gpu:
            written = (tensor for node in graph.nodes for tensor in node.outputs.values())
            needed += _REFERENCE_BYTES * sum(tensor.size for tensor in written)
        if needed > prepared.usable_bytes:
            raise OutOfMemory(f"needs {needed >> 20} MiB of {prepared.usable_bytes >> 20}")
        if needed > prepared.usable_bytes // 2:
            prepared.arena.release()
            prepared.arena.drop_idle()
        return needed

    def _round(self, steps: Sequence[PlannedCall], given: Sources | None = None) -> list[PlanCall]:
        """All the device's work is queued first, so that NumPy's goes on beside it."""
        case, prepared, plan = self._context.case, self._prepared, self._context.plan
        numerics = plan.numerics
        fills = " and the ".join(dict.fromkeys(fill for fill, _ in steps))
        self._context.progress(Stage(f"computing the references for the {fills} fill"))
        if self._latest is None or self._latest.fill != steps[0][0]:
            prepared.next_fill()
        runs: list[PlanCall] = []
        with_new_fill = []
        for fill, conditions in steps:
            if self._latest and self._latest.fill == fill:
                runs.append(self._run(self._latest, conditions, beside_others=bool(runs)))
                continue
            sources = given or sources_for(case, fill, self._context.settings.seed, numerics)
            expectations = Expectations(prepared, case, self._selection, fill, sources, numerics)
            if self._latest is None:
                expectations.start_sample()
            self._latest = expectations
            runs.append(self._run(expectations, conditions, beside_others=bool(runs)))
            expectations.queue_on_device(runs[-1].execution)
            with_new_fill.append(runs[-1])
        is_queued = plan.may_be_queued and bool(prepared.device.queue) and len(runs) > 1
        for run in with_new_fill:
            run.expectations.compute_on_host(run.execution, may_put_off=is_queued)
        if is_queued:
            return [replace(run, number=number) for number, run in enumerate(runs, 1)]
        prepared.device.synchronize()
        return runs

    def _run(
        self, expectations: Expectations, conditions: Conditions, beside_others: bool
    ) -> PlanCall:
        case, nbytes = self._context.case, self._context.plan.workspace_bytes
        sources, rules = expectations.sources, case.metadata
        execution = Execution(
            self._prepared, case.graph, sources, nbytes, conditions, beside_others, rules
        )
        setup = Setup(
            case.metadata.seed,
            POISON_NAMES[conditions.poison],
            conditions.placement,
            reverse=conditions.reverse and self._prepared.device.on_cpu,
            lane_seed=self._context.settings.seed,
        )
        return PlanCall(execution, expectations, setup)
