"""Each configuration of an autotuned Triton kernel is a solver: on a GPU, or else emulated."""

import pickle

import pytest

import hipclaim
from hipclaim.authoring.ops.matmul import matmul
from hipclaim_scripts.check import CheckFailed
from support.graphs import graph_of

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
triton = pytest.importorskip("triton", reason="Triton is not installed")
tl = triton.language

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def some_device(request):
    if not torch.cuda.device_count():
        request.getfixturevalue("toolchain")


@triton.jit
def add_to(x, y, n, BLOCK: tl.constexpr):
    """64 is too small for the grid, and 512 does not fit."""
    tl.static_assert(BLOCK != 512)
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(y + at, tl.load(x + at, mask=at < n), mask=at < n)


def tuned(*blocks, hook=None, **options):
    configs = [triton.Config({"BLOCK": block}, num_stages=1, pre_hook=hook) for block in blocks]
    return triton.autotune(configs, key=["n"], **options)(add_to)


def copying(kernel, allocate=torch.zeros_like):
    def copy(x):
        y = allocate(x)
        kernel[(1,)](x, y, x.numel())
        return y

    return copy


def checked(function):
    [result] = hipclaim.check(function, lambda x: x, x=(100,)).results
    return result


def name_of(block):
    return f"add_to:BLOCK={block},num_warps=4,num_stages=1"


def test_a_wrong_configuration_fails_by_its_name():
    with pytest.raises(CheckFailed, match=name_of(64)) as failure:
        checked(copying(tuned(128, 64, reset_to_zero=["y"])))
    assert (failure.value.outcome, failure.value.result.solver) == ("wrong", name_of(64))


def test_what_triton_prunes_or_passes_over_is_no_failure():
    def without_64(configs, arguments, **_):
        return [config for config in configs if config.kwargs["BLOCK"] != 64]

    pruning = {"early_config_prune": without_64}
    kernel = tuned(512, 64, 128, 256, reset_to_zero=["y"], prune_configs_by=pruning)
    with pytest.warns(match="BLOCK=512.* was skipped: Triton passes over it"):
        result = checked(copying(kernel))
    assert result.solvers == (name_of(128), name_of(256))


def test_each_kernel_of_a_call_has_its_solvers_and_its_hooks():
    def clear(arguments):
        arguments["y"].zero_()

    first = copying(tuned(128, hook=clear), torch.empty_like)
    second = copying(tuned(256, hook=clear), torch.empty_like)
    assert checked(lambda x: second(first(x))).solvers == (name_of(128), name_of(256))


@pytest.mark.parametrize(
    ("options", "allocate"),
    [({}, torch.zeros_like), ({"reset_to_zero": ["y"]}, torch.empty_like)],
    ids=["the trial adds too", "only a call that tunes is reset"],
)
def test_what_tuning_does_to_the_arguments_is_not_hidden(options, allocate):
    with pytest.raises(CheckFailed) as failure:
        checked(copying(tuned(128, 256, **options), allocate))
    assert failure.value.outcome == "wrong"


@pytest.fixture
def noting(host):
    """An engine, and the first operand of each call."""
    calls = []

    class Engine(hipclaim.FunctionEngine):
        functions = {"Matmul": lambda a, b: calls.append(a) or a @ b}  # noqa: RUF012

    engine = Engine()
    engine.open(host)
    return engine, calls


def test_the_solvers_of_a_stock_op_are_those_that_its_last_call_met(noting, host):
    engine, calls = noting
    graph = graph_of(matmul((2, 3), (3, 4)).stored().graph)
    for _ in range(2):
        engine.solvers(pickle.loads(pickle.dumps(graph)), host.target)
    assert len(calls) == 1


def test_solvers_are_found_where_strides_span_more_than_the_machine_has(noting, host):
    engine, calls = noting
    document = matmul((2, 3), (3, 4)).stored().graph
    document["tensors"][0]["strides"] = [2**38, 1]
    engine.solvers(graph_of(document), host.target)
    [a] = calls
    assert a.stride() == (2**38, 1) and not a.any()
