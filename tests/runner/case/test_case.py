"""`run_case` on engines with one thing wrong each."""

import threading
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from hipclaim import Declined, Numerics, Plan
from hipclaim.authoring.ops.batchnorm import batchnorm_training
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.claims.findings import Pattern, Setup
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.metadata import FILLS
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError
from hipclaim_engines.hip import Engine as HipEngine
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.ops.pointwise import Pointwise
from hipclaim_runner.case import sampling
from hipclaim_runner.case.case import run_case
from hipclaim_runner.case.kernels import generator
from hipclaim_runner.case.outputs import OutputReading
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.case.settings import Settings
from hipclaim_runner.devices.errors import DeviceFault, OutOfMemory
from support.graphs import abs_json, conv_json, pool_json, write_single
from support.numpy_engines import InNumpy
from support.results import assert_finds, kinds_in, patterns_in

PACKED = abs_json((5, 7))


class Abs:
    name = "ABS"

    def __init__(self, fault="none"):
        self.fault = fault

    def check(self, graph, target):
        pass

    def build(self, graph, device):
        source = Path(__file__).with_name("faulty_abs.hip")
        kernel = device.compile(source, {"FAULT": self.fault}).kernel("faulty_abs")
        x = graph.tensors[0]

        def run(buffers, workspace):
            args = [buffers[0], buffers[1], workspace, *map(np.int64, (*x.dims, x.strides[0]))]
            kernel.launch((-(-x.size // 64),), (64,), args)

        return Plan(run, workspace_bytes=20)


@pytest.fixture(scope="module", params=["one by one", "in rounds"])
def prepared_host(host, request):
    prepared = PreparedDevice(host)
    prepared.waits_are_dear = request.param == "in rounds"
    yield prepared
    prepared.close()


@pytest.fixture
def run(tmp_path, prepared_host):
    def run(engine, document=PACKED, metadata=None, golden=(), on=prepared_host, **settings):
        path = write_single(tmp_path, "quick/Abs/Case", document, metadata or {})
        for uid, values in enumerate(golden):
            np.float32(values).tofile(path.with_name(f"Case.tensor{uid}.bin"))
        [entry] = Suite.find(tmp_path).entries()
        return run_case(entry.load(), engine, on, Settings(**settings), lambda stage: None)

    return run


@pytest.mark.parametrize("strides", [(7, 1), (9, 1), (2**31 - 1, 1)])
def test_a_correct_kernel_is_verified_by_both_references(run, prepared, strides):
    result = run(Abs(), abs_json((5, 7), strides=strides), on=prepared)
    assert (result.outcome, result.references, result.bound_used) == ("verified", ("gpu", "cpu"), 0)


PAST_THE_END = {"tensor": "y", "buffer": "output", "offset": 140, "nbytes": 140}


@pytest.mark.parametrize(
    ("fault", "kind", "fields", "patterns"),
    [
        ("last_row_unwritten", "wrong_values", {"count": 7}, ["nan_unwritten", "only_last"]),
        ("scaled", "wrong_values", {"count": 35, "dims": (5, 7), "fill": "own"}, ["scaled"]),
        ("accumulates", "wrong_values", {"count": 35, "got": "NaN"}, ["nan_from_unwritten"]),
        ("wrong_for_large_values", "wrong_values", {"fill": "extreme", "got": 0}, ["zero"]),
        ("writes_past_end", "stray_write", PAST_THE_END, []),
        ("adds_past_end", "stray_write", {"tensor": "y", "buffer": "output"}, []),
        ("overruns_workspace", "stray_write", {"buffer": "workspace", "offset": 20}, []),
        ("overwrites_input", "input_overwritten", {"tensor": "x", "count": 1, "index": (4, 6)}, []),
    ],
)
def test_a_fault_explains_itself(run, prepared, fault, kind, fields, patterns):
    result = run(Abs(fault), on=prepared)
    assert (result.outcome, kinds_in(result)[0], patterns_in(result)) == ("wrong", kind, patterns)
    assert_finds(result, kind, phase="run", **fields)


def test_a_finding_has_the_worst_element_and_what_the_wrong_ones_share(run):
    scaled = assert_finds(run(Abs("scaled"), seed=3), "wrong_values", judge="gpu", bound=0)
    assert scaled.setup == Setup(42, "nan", "start", lane_seed=3)
    assert (scaled.got / scaled.wanted, scaled.patterns[0].factor) == pytest.approx((1.03, 1.03))
    unwritten = assert_finds(run(Abs("last_row_unwritten")), "wrong_values", index=(4, 0))
    assert unwritten.patterns[1] == Pattern("only_last", dim=0, first=4, last=4)


def test_a_result_that_was_right_at_first_says_so(run, prepared):
    result = run(Abs("reads_workspace"), on=prepared)
    assert kinds_in(result) == ["wrong_values", "right_at_first"]
    assert result.findings[0].setup.poison == "huge"


class Remembering(Abs):
    """Keeps something from its first call, as a careless cache would."""

    def __init__(self, kept):
        super().__init__("uses_workspace")
        self.kept = kept

    def build(self, graph, device):
        plan, first, inputs = super().build(graph, device), {}, {}

        def run(buffers, workspace):
            now = {"input": buffers[0], "output": buffers[1], "workspace": workspace}
            if self.kept in now:
                now[self.kept] = first.setdefault(self.kept, now[self.kept])
            else:
                x = buffers[0]
                device.write(x.address, inputs.setdefault(x, device.read(x.address, x.nbytes)))
            plan.run({0: now["input"], 1: now["output"]}, now["workspace"])

        return replace(plan, run=run)


@pytest.mark.parametrize("kept", ["input", "output", "workspace", "values by their address"])
def test_what_a_plan_keeps_from_an_earlier_call_is_caught(run, kept):
    assert run(Abs("uses_workspace")).outcome == "verified"
    assert run(Remembering(kept)).outcome == "wrong"


@pytest.mark.parametrize("kept", ["input", "output", "workspace"])
def test_a_kept_address_is_caught_though_the_values_never_change(run, kept):
    assert run(Remembering(kept), golden=(X, abs(X)), reference="golden").outcome == "wrong"


def test_a_write_to_an_earlier_calls_buffer_is_named(run, prepared_host):
    result = run(Remembering("workspace"), golden=(X, abs(X)), reference="golden")
    # One by one, a later call takes over that memory, and the write is a stray one.
    assert kinds_in(result)[0] == ("stale_write" if prepared_host.waits_are_dear else "stray_write")


def test_an_output_that_is_never_defined_is_unverifiable(run):
    document = pointwise("relu_fwd", X.shape).stored().graph
    result = run(InNumpy(np.abs), document, golden=(np.nan * X,), fills=("own",))
    assert (result.outcome, kinds_in(result)) == ("unverifiable", ["all_undefined"])


def test_a_wrong_result_is_not_hidden_by_a_later_error(run):
    class FailsLater(Abs):
        def build(self, graph, device):
            plan, calls = super().build(graph, device), iter(range(3))
            return replace(plan, run=lambda *args: (next(calls), plan.run(*args)))

    assert run(FailsLater()).outcome == "error"
    assert run(FailsLater("reads_workspace")).outcome == "wrong"


def test_rounds_wait_for_the_device_twelve_times(run, prepared_host, monkeypatch):
    device, calls = prepared_host.device, []

    def noting(method):
        return lambda *args, **named: (calls.append(method), method(*args, **named))[1]

    monkeypatch.setattr(device, "synchronize", noting(device.synchronize))
    monkeypatch.setattr(device, "read", noting(device.read))
    assert run(Abs(), fills=FILLS[:-1]).outcome == "verified"
    with_no_work_queued = 4  # After `check`, the choice of a solver, the knobs, and `build`.
    assert len(calls) - with_no_work_queued == (12 if prepared_host.waits_are_dear else 21)


class QueuedAbs(Abs):
    def build(self, graph, device):
        return replace(super().build(graph, device), may_be_queued=True)


class LateFaults:
    """A queue whose device faults after so many of its steps, and says so at the next wait."""

    def __init__(self, steps):
        self.steps, self.noted = steps, []

    def begin(self, number):
        self.noted.append(number)

    def end(self):
        self.noted.append(0)

    def reached(self):
        return self.noted[self.steps]

    def before(self, wait):
        def waiting(*args):
            if len(self.noted) > self.steps:
                raise DeviceFault("a fault")
            return wait(*args)

        return waiting


def test_a_queued_fault_is_blamed_on_the_work_that_the_device_was_at(run, host, monkeypatch):
    def queued(steps, engine=QueuedAbs):
        prepared, queue = PreparedDevice(host), LateFaults(steps)
        prepared.waits_are_dear = True
        with closing(prepared), monkeypatch.context() as patch:
            patch.setattr(host, "queue", queue)
            for name in ("read", "synchronize"):
                patch.setattr(host, name, queue.before(getattr(host, name)))
            return run(engine(), on=prepared)

    assert queued(0, Abs).outcome == "verified"  # Any other engine's calls are waited for.
    assert queued(100).outcome == "verified"
    for steps, fill in ((0, "own"), (6, "integers"), (10, "constant")):
        result = queued(steps)
        assert result.outcome == "crashed"
        assert_finds(result, "device_fault", phase="run", fill=fill)
    with pytest.raises(DeviceFault):  # Between two calls, it is hipclaim's own.
        queued(7)


def test_numpy_judges_every_queued_call(run, host, monkeypatch):
    def judged(queue):
        calls, prepared = [], PreparedDevice(host)
        prepared.waits_are_dear = True
        with closing(prepared), monkeypatch.context() as patch:
            patch.setattr(host, "queue", queue)
            patch.setattr(OutputReading, "add", lambda _, comparison: calls.append(comparison))
            run(QueuedAbs(), abs_json((5, 7), strides=(9, 1)), on=prepared)
        return [(c.expected.judge, c.expected.wanted.tobytes(), c.got.tobytes()) for c in calls]

    waited_for = judged(None)
    assert len(waited_for) == 8 and judged(LateFaults(100)) == waited_for


def test_a_write_into_a_hole_is_caught(run, prepared):
    result = run(Abs("writes_holes"), abs_json((5, 7), strides=(9, 1)), on=prepared)
    assert_finds(result, "stray_write", tensor="y", offset=28)


@pytest.mark.parametrize(
    ("fault", "document", "tensor", "offset"),
    [
        ("writes_before_start", PACKED, "y", -4),
        ("reads_past_end", abs_json((4, 7)), "x", 112),
        ("reads_past_end", abs_json((5, 7), alignment=4), "x", 140),
        ("narrow_offset", abs_json((3, 7), strides=(2**30 + 9, 1)), "x", 4 * (2**31 + 18 - 2**32)),
    ],
)
def test_an_access_outside_a_buffer_faults(run, fault, document, tensor, offset):
    result = run(Abs(fault), document)
    assert result.outcome == "crashed"
    assert_finds(result, "illegal_access", tensor=tensor, offset=offset, kernel="faulty_abs")


def test_a_large_output_is_judged_whole_on_the_device_and_sampled_by_numpy(run, prepared):
    large = abs_json((700, 501))
    assert run(Abs(), large, on=prepared, fills=("own",)).references == ("gpu", "cpu")
    assert_finds(run(Abs("last_row_unwritten"), large, on=prepared), "wrong_values", count=501)


def test_a_samples_threads_make_no_generator_of_their_own(run, monkeypatch):
    make, makers = generator.Generator, set()

    def noting(**fields):
        makers.add(threading.current_thread())
        return make(**fields)

    monkeypatch.setattr(generator, "Generator", noting)
    monkeypatch.setattr(sampling._threads, "submit", partial(_at_once, sampling._threads.submit))
    assert run(Abs(), abs_json((700, 501)), fills=("own",)).outcome == "verified"
    assert makers == {threading.current_thread()}


def _at_once(submit, *work):
    future = submit(*work)
    future.result()
    return future


def test_the_sample_finds_a_fault_that_the_gpu_reference_shares(run, monkeypatch):
    on_cpu = Pointwise.on_cpu

    def doubled(self, problem, inputs):
        value, error = on_cpu(self, problem, inputs)["out_0"]
        return {"out_0": Estimate(2 * value, error)}

    monkeypatch.setattr(Pointwise, "on_cpu", doubled)
    result = run(Abs(), abs_json((700, 501)))
    assert result.outcome == "unverifiable"
    assert_finds(result, "judges_disagree", tensor="y")


@pytest.mark.parametrize("reference", ["gpu", "cpu"])
def test_one_reference_alone_still_judges(run, reference):
    assert run(Abs(), reference=reference).references == (reference,)
    assert run(Abs("scaled"), reference=reference).outcome == "wrong"


def test_references_at_odds_are_blamed_instead_of_the_engine(run, monkeypatch):
    def unsigned_not(self, problem, inputs):
        return {"out_0": Estimate(*inputs["in_0"])}

    monkeypatch.setattr(Pointwise, "on_cpu", unsigned_not)
    result = run(Abs())
    assert result.outcome == "unverifiable"
    assert_finds(result, "judges_disagree", tensor="y")


X = np.linspace(-3, 3, 35)


def test_golden_data_joins_the_references(run):
    assert run(Abs(), golden=(X, abs(X))).references == ("golden", "gpu", "cpu")


def test_golden_data_may_take_its_variance_in_one_pass_as_upstreams_does(run):
    document = batchnorm_training((16, 8, 1), saved=False).stored().graph
    ports = parse_graph(document).nodes[0].ports
    x = np.float32(np.random.default_rng(0).uniform(39, 41, (16, 8, 1)))
    mean = x.mean(axis=0)
    y = (x - mean) / np.sqrt((x * x).mean(axis=0) - mean * mean + np.float32(1e-5))

    def outcome(y):
        by_port = {"x": x, "scale": np.ones(8), "bias": np.zeros(8), "y": y, "epsilon": [1e-5]}
        golden = [by_port[port] for port in sorted(ports, key=lambda port: ports[port].uid)]
        return run(HipEngine(), document, golden=golden).outcome

    assert (outcome(y), outcome(1.5 * y)) == ("verified", "unverifiable")


def test_wrong_golden_data_is_blamed(run):
    result = run(Abs(), golden=(X, X))
    assert result.outcome == "unverifiable"
    assert_finds(result, "judges_disagree", text="the golden data", count=17)


@pytest.mark.parametrize(
    "how",
    [{"reference": "golden"}, {"metadata": {"no_cpu_reference": True, "no_gpu_reference": True}}],
)
def test_golden_data_alone_judges(run, how):
    assert run(Abs(), golden=(X, abs(X)), **how).references == ("golden",)
    assert run(Abs("scaled"), golden=(X, abs(X)), **how).outcome == "wrong"


def test_golden_data_alone_asks_nothing_of_an_undefined_element(run):
    document = pointwise("relu_fwd", X.shape).stored().graph
    x = np.where(X[3] == X, np.nan, X)

    def outcome(function, golden):
        return run(InNumpy(function), document, golden=(x, golden), reference="golden").outcome

    assert outcome(lambda x: np.fmax(x, 0), np.maximum(x, 0)) == "verified"
    # Where it contradicts the references, it still decides.
    assert outcome(lambda x: np.fmax(x, 0), np.where(X > 2, np.nan, np.fmax(x, 0))) == "wrong"


def test_with_no_judge_a_case_is_unverifiable(run):
    assert run(Abs(), reference="golden").outcome == "unverifiable"
    unknown = abs_json((5, 7))
    unknown["nodes"][0]["type"] = "NovelAttributes"
    assert "NovelAttributes" in assert_finds(run(Abs(), unknown), "no_judge").text


def test_a_case_that_zeros_would_pass_is_warned_of(run):
    assert not run(Abs()).warnings
    [warning] = run(Abs(), metadata={"inputs": {"0": {"kind": "fixed"}}}).warnings
    assert "too weak to fail" in warning
    zeros = InNumpy(np.zeros_like)  # The other fills still judge it.
    assert run(zeros, metadata={"inputs": {"0": {"kind": "fixed"}}}).outcome == "wrong"


def engine_with(**methods):
    return type("Engine", (Abs,), {k: staticmethod(v) for k, v in methods.items()})()


def raising(error):
    def method(*args):
        raise error

    return method


def swallowing_a_launch_error(graph, device):
    kernel = device.compile("__global__ void empty() {}").kernel("empty")
    plan = Abs().build(graph, device)

    def run(buffers, workspace):
        plan.run(buffers, workspace)
        with pytest.raises(Exception, match="threads"):
            kernel.launch((1,), (1024, 2), [])

    return replace(plan, run=run)


@pytest.mark.parametrize(
    ("methods", "outcome", "kind", "words"),
    [
        ({"check": raising(Declined("too odd"))}, "declined", "declined", "too odd"),
        ({"check": raising(KeyError("x"))}, "query_error", "exception", "x"),
        ({"check": lambda *args: False}, "query_error", "exception", "raising Declined"),
        ({"build": raising(Declined("late"))}, "error", "declined", "late"),
        ({"build": raising(SystemExit(0))}, "error", "exception", "0"),
        ({"build": raising(RuntimeError("HIP out of memory"))}, "error", "out_of_memory", "HIP"),
        ({"build": lambda _, device: device.compile("oops")}, "error", "compile_error", "oops"),
        ({"build": lambda _, device: device.free(8)}, "error", "device_error", "0x8"),
        ({"build": lambda *args: None}, "error", "bad_plan", "must return a Plan"),
        (
            {"build": lambda *args: Plan(print, workspace_bytes=-1)},
            "error",
            "bad_plan",
            "workspace_bytes",
        ),
        ({"build": lambda *args: Plan(raising(ValueError("oops")))}, "error", "exception", "oops"),
        ({"build": lambda *args: Plan(lambda *args: None)}, "wrong", "wrong_values", ""),
        ({"build": swallowing_a_launch_error}, "error", "bad_block", "threads"),
        (
            {"build": lambda *args: Plan(print, workspace_bytes=2**64 - 4)},
            "error",
            "bad_plan",
            "workspace of",
        ),
    ],
)
def test_an_engines_own_errors_have_their_outcomes(run, methods, outcome, kind, words):
    result = run(engine_with(**methods))
    assert (result.outcome, kinds_in(result)) == (outcome, [kind])
    assert words in result.findings[0].text


@pytest.mark.parametrize(
    ("body", "launch", "outcome", "kind"),
    [
        ("", {"grid": (0,)}, "error", "bad_grid"),
        ("", {"shared_bytes": 2**20}, "error", "bad_shared_bytes"),
        ("", {"args": [1]}, "error", "bad_argument"),
        ("*y += 1 + threadIdx.x;", {}, "error", "race"),
        ("__builtin_trap();", {}, "crashed", "trap"),
        ("*(long long*)(y + 1) = 0;", {}, "crashed", "misaligned_access"),
        ("extern __shared__ int s[]; s[1] = *y;", {"shared_bytes": 4}, "crashed", "shared_overrun"),
    ],
)
def test_what_the_device_stops_keeps_its_kind(run, body, launch, outcome, kind):
    def build(graph, device):
        kernel = device.compile(f"__global__ void k(int* y) {{ {body} }}").kernel("k")
        usual = {"grid": (2,), "block": (2,)}
        return Plan(lambda buffers, _: kernel.launch(**usual | {"args": [buffers[1]]} | launch))

    result = run(engine_with(build=build))
    assert result.outcome == outcome, result.reason
    assert_finds(result, kind, kernel="k", phase="run", fill="own")


def test_an_access_to_a_workspace_that_was_not_asked_for_is_named(run):
    def build(graph, device):
        return replace(Abs("uses_workspace").build(graph, device), workspace_bytes=0)

    assert_finds(run(engine_with(build=build)), "illegal_access", buffer="workspace", nbytes=0)


@pytest.mark.parametrize(
    ("metadata", "outcome"),
    [
        ({"enforcement_level": "applicability"}, "accepted"),
        ({"enforcement_level": "buildable"}, "built"),
        ({"expected_rejection": True}, "not_rejected"),
        ({"gpu_architecture": "gfx942"}, "skipped"),
        ({"minimum_vram_mb": 1e9}, "skipped"),
        ({"inputs": {"0": {"kind": "derived"}}}, "skipped"),
    ],
)
def test_metadata_decides_how_far_a_case_goes(run, metadata, outcome):
    assert run(Abs("scaled"), metadata=metadata).outcome == outcome


@pytest.mark.parametrize("methods", [{"check": raising(Declined())}, {"build": raising(OSError())}])
def test_an_invalid_graph_is_rejected_by_check_or_by_build(run, methods):
    assert run(engine_with(**methods), metadata={"expected_rejection": True}).outcome == "rejected"


class Nudged(HipEngine):
    """Moves the first output element by `steps(run number, its address)` of the last place."""

    def __init__(self, steps, **declared):
        self.steps, self.declared = steps, declared

    def build(self, graph, device):
        plan, runs = super().build(graph, device), iter(range(99))

        def run(buffers, workspace):
            plan.run(buffers, workspace)
            address = buffers[2].address
            bits = device.read(address, 4).view(np.int32)
            device.write(address, bits + np.int32(self.steps(next(runs), address)))

        return replace(plan, run=run, **self.declared)


def test_repeats_must_agree_bit_for_bit_unless_the_plan_says_otherwise(run):
    def first_differs(number, address):
        return number == 0

    result = run(Nudged(first_differs), conv_json(), fills=("own",))
    assert_finds(result, "not_repeatable", tensor="y")
    relaxed = Nudged(first_differs, deterministic=False)
    assert run(relaxed, conv_json(), fills=("own",)).outcome == "verified"


def test_a_result_may_depend_on_alignment(run):
    by_alignment = Nudged(lambda number, address: address % 32 == 0)
    assert run(by_alignment, conv_json(), fills=("own",)).outcome == "verified"


def test_a_failure_names_the_declaration_that_would_cover_it(run):
    result = run(Nudged(lambda *_: 4000), conv_json(), fills=("own",))
    assert_finds(result, "covering_numerics", numerics={"rounded_operands": "tf32"})
    declared = Nudged(lambda *_: 4000, numerics=Numerics(rounded_operands="tf32"))
    result = run(declared, conv_json(), fills=("own",))
    assert (result.outcome, result.numerics) == ("verified", {"rounded_operands": "tf32"})


def test_a_failure_can_be_saved(run, tmp_path):
    result, path = run(Abs("scaled"), save_failures=tmp_path), tmp_path / "quick_Abs.Case.npz"
    saved = np.load(assert_finds(result, "saved", text=str(path)).text)
    np.testing.assert_array_equal(saved["wanted_1"], abs(saved["input_0"]))
    np.testing.assert_allclose(saved["got_1"], 1.03 * saved["wanted_1"], rtol=1e-6)
    assert saved["bound_1"].shape == (5, 7)


def test_a_failure_that_cannot_be_saved_is_still_a_failure(run, tmp_path):
    (tmp_path / "file").touch()
    result = run(Abs("scaled"), save_failures=tmp_path / "file")
    assert (result.outcome, kinds_in(result)) == ("wrong", ["wrong_values", "not_saved"])


def test_running_out_of_memory_never_turns_a_wrong_result_into_a_skip(
    run, prepared_host, monkeypatch
):
    def build(graph, device):
        def write_nothing(buffers, workspace):
            monkeypatch.setattr(prepared_host.readback, "request", raising(OutOfMemory("full")))

        return Plan(write_nothing)

    result = run(engine_with(build=build))
    assert (result.outcome, kinds_in(result)) == ("unverifiable", ["out_of_memory"])


def test_tensors_too_large_for_the_device_are_skipped(run):
    result = run(Abs(), abs_json((2**20, 2**19)))
    assert (result.outcome, result.gap, kinds_in(result)) == (
        "skipped",
        "memory",
        ["out_of_memory"],
    )


def test_one_huge_golden_element_excuses_no_other(run):
    x = np.where(np.arange(35) == 0, 1e12, X)
    alone = {"no_cpu_reference": True, "no_gpu_reference": True}
    result = run(Abs("last_row_unwritten"), golden=(x, abs(x)), metadata=alone)
    assert result.outcome == "wrong"
    nudged = np.where(x > 9, x, 1.001 * abs(x) + 1e-3)
    assert_finds(run(Abs(), golden=(x, nudged), metadata=alone), "wrong_values", count=34)


def test_partial_golden_data_is_no_evidence(run):
    result = run(HipEngine(), conv_json(), golden=(np.ones(210),))
    assert (result.outcome, result.gap) == ("verified", "stored_data")
    assert "Case.tensor1.bin" in assert_finds(result, "no_evidence").detail


class SequentialAverage(Abs):
    """The plainest correct kernel: one fp32 accumulator, in the order of memory."""

    def build(self, graph, device):
        def run(buffers, workspace):
            x = device.read(buffers[0].address, buffers[0].nbytes).view(np.float32)
            device.write(buffers[1].address, np.cumsum(x)[-1:] / np.float32(x.size))

        return Plan(run)


@pytest.mark.parametrize(
    "inputs",
    [
        {"metadata": {"inputs": {"0": {"kind": "free", "lo": 0.1, "hi": 0.10001}}}},
        {"metadata": {"inputs": {"0": {"kind": "fixed", "value": 0.1}}}},
        {"golden": [np.linspace(-1, 1, 2**16) + np.random.default_rng(0).normal(0, 0.01, 2**16)]},
    ],
)
def test_a_plain_sum_of_structured_inputs_is_right(run, inputs):
    whole = pool_json((1, 1, 256, 256), (256, 256), "avgpool_include_padding")
    assert run(SequentialAverage(), whole, **inputs).outcome == "verified"


def test_a_sum_that_overflows_on_its_way_blames_nobody(run):
    huge = {"kind": "free", "lo": -1e20, "hi": 1e20}
    result = run(HipEngine(), conv_json(), {"inputs": {"0": huge, "1": huge}})
    assert result.outcome == "verified"
    assert "too weak" in result.warnings[0]


def test_a_range_wider_than_its_type_does_not_load(run):
    with pytest.raises(FileError, match=r"inputs\.0: the range .* is wider than half holds"):
        run(Abs(), abs_json(dtype="half"), {"inputs": {"0": {"kind": "free", "hi": 1e5}}})
