"""Who judges a case, and what each of them wants of its outputs on one fill."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hipclaim.claims.findings import Finding, FindingKind
from hipclaim.claims.verdict import Outcome
from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values, every
from hipclaim.graph.graph import Graph
from hipclaim.graph.node import Node
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.attention import Attention
from hipclaim.suite.case import Case
from hipclaim.suite.metadata import Fill
from hipclaim_reference import evaluate
from hipclaim_reference.bounds.estimate import Estimate, Storing, stored
from hipclaim_reference.bounds.sums import sum_rule
from hipclaim_reference.bounds.ties import Ties
from hipclaim_reference.gpu.structures import View, errors_from
from hipclaim_reference.sample import CHEAP, cost
from hipclaim_runner.case.blame import EarlyEnd
from hipclaim_runner.case.compare import Comparison, Expected, at_ties
from hipclaim_runner.case.execution import Execution
from hipclaim_runner.case.kernels.generator import Indices, InputSource
from hipclaim_runner.case.live_rows import with_dead_rows_open
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.case.ragged import read_stored
from hipclaim_runner.case.sampling import SampleRequest, StartedSample
from hipclaim_runner.case.settings import ReferenceChoice

# The most that NumPy is asked for when it is the only judge.
_LAST_RESORT_COST = 2**33
_LONGEST_GUESSED_SUM = 2**12
# fp64 holds the square of a product of three of these.
_LARGEST_BOUNDED = 2.0**160
_PLAIN = Numerics()


class Unverifiable(EarlyEnd):
    """The judges are absent, or at odds. No fault of the engine's."""

    def __init__(self, why: Finding | str) -> None:
        finding = why if isinstance(why, Finding) else Finding(FindingKind.NO_JUDGE, why)
        super().__init__(Outcome.UNVERIFIABLE, finding)


@dataclass(frozen=True)
class ReferenceSelection:
    """The judges of one case."""

    golden: bool
    gpu: bool
    cpu: bool
    has_bounds: bool  # The references may be asked for bounds, even if they do not judge.
    gpu_has_bounds: bool = True
    is_cheap: bool = True  # NumPy can afford the whole on every fill.

    @classmethod
    def of(
        cls, case: Case, choice: ReferenceChoice, kind: str = "host", numerics: Numerics = _PLAIN
    ) -> "ReferenceSelection":
        """`kind` is the device's, and `numerics` the plan's."""
        for tensor in (*case.graph.inputs, *case.graph.outputs):
            if tensor.type.is_float and tensor.type.bits < 8 and not tensor.packed:
                raise Unverifiable(f"{tensor.label} is not dense, so {tensor.dtype} has no packing")
        metadata, missing = case.metadata, evaluate.missing_reference(case.graph)
        no_kernels = missing or evaluate.missing_kernels(case.graph, kind)
        absent = {
            "golden": None if case.golden.outputs else "no golden data is on disk",
            "gpu": "metadata rules out the GPU reference"
            if metadata.no_gpu_reference
            else no_kernels,
            "cpu": "metadata rules out the CPU reference" if metadata.no_cpu_reference else missing,
        }
        has_twins = missing or all(evaluate.reference_of(n).has_twins for n in case.graph.nodes)
        if not has_twins and metadata.no_cpu_reference:
            absent["gpu"] = absent["cpu"]  # It is the same formula.
        elif not (has_twins or absent["gpu"]):
            # A small formula is done sooner on the CPU than its steps can be launched.
            repays = choice != "cpu" and kind != "host" and cost(case.graph) > CHEAP
            absent["cpu" if repays or choice == "gpu" else "gpu"] = (
                "its formula runs on the CPU, with no GPU to use"
            )
        limit = 0 if choice == "gpu" or absent["cpu"] else _sole_cpu_cost(case.graph, numerics)
        if limit and cost(case.graph) <= (_LAST_RESORT_COST if choice == "cpu" else limit):
            absent["gpu"] = "its formula gives the bounds"
        has_bounds = not (absent["gpu"] and absent["cpu"])
        gpu_has_bounds = not absent["gpu"]
        if choice != "auto":
            absent = {choice: absent[choice]}
        cpu_alone = absent.get("gpu", True) and not absent.get("cpu", True)
        if cpu_alone and cost(case.graph) > _LAST_RESORT_COST:
            absent["cpu"] = "too large for the CPU reference alone"
        if all(absent.values()):
            raise Unverifiable("; ".join(dict.fromkeys(map(str, absent.values()))))
        present = {judge for judge, reason in absent.items() if not reason}
        return cls(
            golden="golden" in present,
            gpu="gpu" in present,
            cpu="cpu" in present,
            has_bounds=has_bounds,
            gpu_has_bounds=gpu_has_bounds,
            is_cheap="cpu" in present and cost(case.graph) <= CHEAP,
        )

    def can_judge(self, fill: Fill) -> bool:
        return self.gpu or self.cpu or fill == "own"


def _sole_cpu_cost(graph: Graph, numerics: Numerics) -> int:
    return max(evaluate.reference_of(node).sole_cpu_cost(node, numerics) for node in graph.nodes)


def whole_on_cpu(
    graph: Graph,
    sources: Mapping[int, InputSource],
    numerics: Numerics,
    ties: dict[int, Ties] | None = None,
) -> list[Expected]:
    inputs = {uid: source.values() for uid, source in sources.items()}
    textures = {uid: source.texture for uid, source in sources.items()}
    results = evaluate.on_cpu(graph, inputs, textures, numerics, ties)
    return [
        Expected("cpu", graph.tensors[uid], range(wanted.size), wanted.ravel(), bound.ravel())
        for uid, (wanted, bound) in results.items()
    ]


def sampled_on_cpu(graph: Graph, sample: StartedSample) -> list[Expected]:
    """Waits for it."""
    return [
        Expected("cpu", graph.tensors[uid], sample.indices[uid], wanted, bound)
        for uid, (wanted, bound) in sample.results.items()
    ]


@dataclass
class Expectations:
    """What the judges want on one fill. Made before the plan runs, so it cannot sway them,
    unless they must wait for its dropout masks."""

    prepared: PreparedDevice
    case: Case
    selection: ReferenceSelection
    fill: Fill
    sources: Mapping[int, InputSource]
    numerics: Numerics
    dumps: dict[int, Values] = field(default_factory=dict)  # The plan's dropout masks, by uid.
    on_device: dict[int, View] = field(init=False, default_factory=dict)
    on_host: list[Expected] = field(init=False, default_factory=list)
    sample: StartedSample | None = field(init=False, default=None)
    is_put_off: bool = field(init=False, default=False)  # `on_host` lacks NumPy's, till `catch_up`.

    def compute(self, execution: Execution) -> None:
        self.queue_on_device(execution)
        self.compute_on_host(execution)

    @property
    def awaited(self) -> list[Node]:
        """The nodes whose mask the plan has yet to dump."""
        nodes = self.case.graph.nodes if self.selection.has_bounds else ()
        dumping = (n for n in nodes if isinstance(n.op, Attention) and "rng_dump" in n.ports)
        return [node for node in dumping if node.ports["rng_dump"].uid not in self.dumps]

    def start_sample(self) -> None:
        """If NumPy is a second judge that cannot afford the whole."""
        if self.selection.cpu and not (self._is_whole_on_cpu or self.awaited):
            self.sample = self._sample(None)

    @cached_property
    def sampled(self) -> list[Expected]:
        """Waits for the sample."""
        return self._finished(self.sample)

    def queue_on_device(self, execution: Execution) -> None:
        if self.selection.gpu and not self.awaited:
            ties: dict[int, Ties] = {}
            self.on_device = self._gpu(execution, ties)
            self.on_host += self._at_ties("gpu", ties)

    def compute_on_host(self, execution: Execution, may_put_off: bool = False) -> None:
        """As a second judge NumPy reads nothing of the device's, so it can work during a wait."""
        if self.awaited:
            return
        if self.selection.cpu and self._is_whole_on_cpu:
            self.is_put_off = True
            if not (may_put_off and self.selection.gpu and not self.selection.golden):
                self.catch_up()
        if self.selection.golden and self.fill == "own":
            self.on_host += list(self._golden(execution))

    def catch_up(self) -> None:
        if self.is_put_off:
            ties: dict[int, Ties] = {}
            self.on_host += [*self._on_cpu(ties), *self._at_ties("cpu", ties)]
            self.is_put_off = False

    def from_device(self, tensor: Tensor, indices: Indices | range) -> Expected:
        return self._downloaded(self.on_device[tensor.uid], tensor, indices)

    def require_agreement(self, tensor: Tensor, place: tuple[int, ...]) -> None:
        """Before the engine is blamed for the element at `place`, the references must agree."""
        if not (self.selection.gpu and self.selection.cpu):
            return
        whole = [expected for expected in self.on_host if expected.judge == "cpu"]
        for each in whole or self._finished(self._sample((tensor.uid, place))):
            cpu = with_dead_rows_open(self.case, self.sources, each)
            gpu = self.from_device(cpu.tensor, cpu.indices)
            # They differ by fp64's rounding alone, so either would pass as the other's output.
            _require_same(Comparison(cpu, gpu.wanted), "the GPU reference")
            _require_same(Comparison(gpu, cpu.wanted), "the CPU reference")

    def require_room_for_bounds(self) -> None:
        """An element must not count as undefined because its bound overflowed fp64."""
        for source in self.sources.values():
            if source.tensor.dtype == "double" and source.largest > _LARGEST_BOUNDED:
                raise Unverifiable(
                    f"{source.tensor.label} holds {source.largest:.3g}, which is too large for the "
                    "references to bound every result"
                )

    @property
    def _is_whole_on_cpu(self) -> bool:
        return not self.selection.gpu or self.selection.is_cheap

    def _on_cpu(self, ties: dict[int, Ties] | None = None) -> list[Expected]:
        return whole_on_cpu(self.case.graph, self._with_dumps(), self.numerics, ties)

    def _with_dumps(self) -> dict[int, InputSource]:
        tensors, dumps = self.case.graph.tensors, self.dumps.items()
        masks = {uid: InputSource(tensors[uid], mask, listed_whole=True) for uid, mask in dumps}
        return {**self.sources, **masks}

    def _at_ties(self, judge: str, ties: Mapping[int, Ties]) -> list[Expected]:
        tied = (tensor for tensor in self.case.graph.outputs if tensor.uid in ties)
        return [at_ties(judge, tensor, ties[tensor.uid], self.numerics) for tensor in tied]

    def _gpu(self, execution: Execution, ties: dict[int, Ties] | None = None) -> dict[int, View]:
        inputs, graph = execution.reference_inputs(), self.case.graph
        inputs |= {uid: execution.merged[uid] for uid in self.dumps}
        textures = {uid: source.texture for uid, source in self.sources.items()}
        return evaluate.on_gpu(graph, inputs, textures, self.numerics, self.prepared, ties)

    def _downloaded(self, view: View, tensor: Tensor, indices: Indices | range) -> Expected:
        values = view.merged()
        bounds = View.of(view.error, "int32", (tensor.size,), (1,))
        reads = [self.prepared.request(part, indices) for part in (values, bounds)]
        wanted, words = (pending.doubles() for pending in reads)
        return Expected("gpu", tensor, indices, wanted, errors_from(words))

    def _sample(self, around: tuple[int, tuple[int, ...]] | None) -> StartedSample:
        graph, seed = self.case.graph, sum(source.key for source in self.sources.values())
        request = SampleRequest(graph, self._with_dumps(), self.numerics, seed, around)
        return self.prepared.sampler.start(request)

    def _finished(self, sample: StartedSample | None) -> list[Expected]:
        found = sampled_on_cpu(self.case.graph, sample) if sample else []
        if not self.numerics.transform:
            is_zeroed = found and _sole_cpu_cost(self.case.graph, self.numerics)
            return list(map(self._where_gpu_judges, found)) if is_zeroed else found
        # The bound is that of the whole tensor's worst element, which a sample may lack.
        return [replace(expected, bound=self._widest(expected)) for expected in found]

    def _where_gpu_judges(self, cpu: Expected) -> Expected:
        """`settle` has zeroed the other elements of a formula's output."""
        is_free = np.isinf(self.from_device(cpu.tensor, cpu.indices).bound)
        return replace(cpu, bound=np.where(is_free, np.inf, cpu.bound))

    def _widest(self, cpu: Expected) -> Values:
        return np.maximum(cpu.bound, self.from_device(cpu.tensor, cpu.indices).bound)

    def _golden(self, execution: Execution) -> Iterator[Expected]:
        references = self._whole_references(execution)
        for uid, path in self.case.golden.outputs.items():
            tensor = self.case.graph.tensors[uid]
            golden = read_stored(path, tensor, self.case.graph, self.sources).ravel()
            if reference := references.get(uid):
                reference = with_dead_rows_open(self.case, self.sources, reference)
                bound = reference.bound + self._error_of_golden(reference, golden, execution)
                # Where correct kernels differ in kind, golden data shows only one of their answers.
                is_plain = np.abs(golden) + np.abs(reference.wanted) < tensor.type.largest
                if not every(is_plain):
                    if not (self.selection.gpu or self.selection.cpu):
                        is_plain |= Comparison(reference, golden).wrong
                    golden = np.where(is_plain, golden, reference.wanted)
                    bound = np.where(is_plain, bound, reference.bound)
            else:
                bound = 2 * self._bound_from_golden(tensor, golden)
            yield Expected("golden", tensor, range(tensor.size), golden, bound)

    def _error_of_golden(self, reference: Expected, golden: Values, execution: Execution) -> Values:
        """Golden data is some kernel's output, and must be right as any other must."""
        judges_too = self.selection.gpu or self.selection.cpu
        if judges_too and Comparison(reference, golden).wrong.any():
            # Upstream's reference, which makes most golden data, takes a variance in one pass.
            rounding = self.numerics.rounding or "nearest"
            numerics = replace(self.numerics, one_pass_variance=True, rounding=rounding)
            lenient = replace(self, numerics=numerics)
            reference = lenient._whole_references(execution)[reference.tensor.uid]
            reference = with_dead_rows_open(self.case, self.sources, reference)
            _require_same(Comparison(reference, golden), "the golden data")
        return reference.bound

    def _whole_references(self, execution: Execution) -> dict[int, Expected]:
        graph = self.case.graph
        if not self.selection.has_bounds:
            return {}
        if self.selection.gpu_has_bounds:
            views = self.on_device or self._gpu(execution)
            return {t.uid: self._downloaded(views[t.uid], t, range(t.size)) for t in graph.outputs}
        return {e.tensor.uid: e for e in self._on_cpu()}

    def _bound_from_golden(self, tensor: Tensor, golden: Values) -> Values:
        """With no reference to say more, each element is taken for a sum of typical terms."""
        graph = self.case.graph
        if all(node.op for node in graph.nodes):
            terms = self.case.work() // tensor.size
        else:
            largest = max((source.size for source in graph.inputs), default=1)
            terms = max(min(largest, _LONGEST_GUESSED_SUM), largest // tensor.size)
        rule = sum_rule(graph.nodes[-1], tensor.type, max(terms, 1), [], self.numerics)
        # The median, since one huge element must not excuse the rest.
        sizes = np.abs(golden[np.isfinite(golden) & (golden != 0)])
        typical = float(np.median(sizes)) if sizes.size else 0.0
        error = rule.per_root * typical + rule.per_value * np.abs(golden)
        error[~np.isfinite(golden)] = 0
        shaped = Estimate(golden.reshape(tensor.dims), error.reshape(tensor.dims))
        with np.errstate(all="ignore"):
            return stored(shaped, tensor, Storing.of(tensor, self.numerics)).error.ravel()


def _require_same(comparison: Comparison, who: str) -> None:
    if count := int(comparison.wrong.sum()):
        raise Unverifiable(comparison.finding(FindingKind.JUDGES_DISAGREE, count, who))
