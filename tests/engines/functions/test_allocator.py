"""What PyTorch allocates while a function runs is poisoned and guarded, or no pass counts."""

import ctypes
import threading

import numpy as np
import pytest

from hipclaim.authoring.ops.convolution import convolution
from hipclaim.suite.case import Case
from hipclaim_runner.case.case import answer
from hipclaim_runner.case.requests import Time
from hipclaim_runner.case.settings import Settings
from support.functions import engine_of, graph_for, judged, scale, verdict
from support.graphs import graph_of


def inductors(torch, x):
    allocate = getattr(torch._C._dynamo.guards, f"_empty_strided_{x.device.type}")
    return allocate(tuple(x.shape), x.stride(), x.dtype)


ALLOCATIONS = {
    "empty": lambda torch, x: torch.empty(x.shape, device=x.device),
    "empty_like": lambda torch, x: torch.empty_like(x),
    "new_empty": lambda torch, x: x.new_empty(x.shape),
    "empty_strided": lambda torch, x: torch.empty_strided(x.shape, x.stride(), device=x.device),
    "resized": lambda torch, x: x.new_empty(2).resize_(x.shape),
    "inductor": inductors,
}


def write_byte(torch, tensor, offset, value=0):
    """As a kernel would, with no regard for the tensor's end."""
    address = tensor.data_ptr() + offset
    if not tensor.is_cuda:
        ctypes.memset(address, value, 1)
        return
    interface = {"shape": (1,), "typestr": "|u1", "data": (address, False), "version": 2}
    torch.as_tensor(
        type("Byte", (), {"__cuda_array_interface__": interface})(), device="cuda"
    ).fill_(value)


@pytest.mark.parametrize("allocate", ALLOCATIONS.values(), ids=ALLOCATIONS)
def test_an_unwritten_tail_and_an_overrun_are_caught(prepared, torch, allocate):
    def function(x, written=None, overrun=False):
        (x * 2).sum()  # It leaves the right answer in a block that is free again.
        y = allocate(torch, x)
        y.view(-1)[:written] = (x * 2).view(-1)[:written]
        if overrun:
            write_byte(torch, y, y.nbytes)
        return y

    right = verdict(prepared, function)
    assert (right.outcome, right.warnings) == ("verified", ())
    [tail] = verdict(prepared, lambda x: function(x, written=-1)).findings
    assert (tail.kind, tail.count, tail.patterns[0].kind) == ("wrong_values", 1, "nan_unwritten")
    [stray] = verdict(prepared, lambda x: function(x, overrun=True)).findings
    assert (stray.kind, stray.tensor, stray.offset) == ("stray_write", "y", stray.nbytes)


def test_an_overrun_of_a_temporary_is_caught_however_many_follow_it(prepared, torch):
    def function(x):
        write_byte(torch, x + 1, x.nbytes + 3)
        for _ in range(150):
            x = x + 0
        return x * 2

    result = verdict(prepared, function)
    assert result.outcome == "wrong"
    assert "3 bytes past the end of a tensor that the function allocated" in result.reason


@pytest.mark.parametrize("storage", ["bf16", "fp16"])
def test_a_narrow_atomic_on_the_last_element_is_no_overrun(prepared, torch, storage):
    def function(x, overrun=None):
        rows, y = torch.arange(len(x), device=x.device), torch.zeros_like(x)
        y = y.scatter_add(0, rows[:, None].expand(x.shape), x).index_add(0, rows, x)
        y = y + torch.zeros_like(x).scatter_reduce(0, rows[:, None].expand(x.shape), x * 0, "mean")
        if overrun is not None:
            write_byte(torch, y, y.nbytes + 1, overrun)
        return y

    result = verdict(prepared, function, storage=storage)
    assert result.outcome == "verified", result.reason
    alike = verdict(prepared, lambda x: function(x, 0x7F), storage=storage)
    assert alike.findings[0].kind == "stray_write"


def test_a_kept_result_does_not_hold_the_last_answer(prepared, torch):
    def keeping(rewrites):
        kept = {}

        def function(x):
            key = x.sum().item()
            if key not in kept:
                kept[key] = x * 2
            elif rewrites:
                kept[key].copy_(x * 2)
            return kept[key]

        return function

    assert verdict(prepared, keeping(rewrites=True)).outcome == "verified"
    assert verdict(prepared, keeping(rewrites=False)).outcome == "wrong"


def test_a_kept_table_lasts_and_blames_no_later_case(prepared, torch):
    kept = []

    def function(x, overrun=False):
        kept.append(torch.full_like(x, 2))
        if overrun:
            write_byte(torch, kept[0], x.nbytes)
        return x * kept[0]

    assert verdict(prepared, lambda x: function(x, overrun=True)).outcome == "wrong"
    assert verdict(prepared, function).outcome == "verified"


def test_a_result_in_memory_from_elsewhere_is_no_evidence(prepared, torch):
    def function(x):
        results = []
        thread = threading.Thread(target=lambda: results.append(x * 2))
        thread.start()
        thread.join()
        return results[0]

    result = verdict(prepared, function)
    assert (result.outcome, result.gap) == ("verified", "unguarded")
    assert "result y had no guards" in result.reason
    assert verdict(prepared, lambda x: x * 2).gap is None


def test_a_result_that_numpy_or_cupy_allocates_is_guarded(prepared, torch):
    arrays = np if prepared.device.on_cpu else pytest.importorskip("cupy")

    def function(x, written=None, overrun=False):
        y = arrays.empty(x.shape, np.float32)
        y.reshape(-1)[:written] = (arrays.from_dlpack(x) * 2).reshape(-1)[:written]
        y = torch.from_dlpack(y + arrays.zeros(x.shape, np.float32))
        if overrun:
            write_byte(torch, y, y.nbytes)
        return y

    right = verdict(prepared, function)
    assert (right.outcome, right.gap, right.warnings) == ("verified", None, ()), right.reason
    assert verdict(prepared, lambda x: function(x, written=-1)).outcome == "wrong"
    assert verdict(prepared, lambda x: function(x, overrun=True)).findings[0].kind == "stray_write"


def test_a_result_is_guarded_after_a_long_loop_in_numpy(prepared, torch):
    def function(x):
        values = x.cpu().numpy()
        for _ in range(600):
            values[0] + 1
        return torch.from_numpy(values * 2).to(x.device)

    result = verdict(prepared, function)
    assert (result.outcome, result.gap) == ("verified", None), result.reason


def test_an_array_that_grows_keeps_its_values(prepared, torch):
    def function(x):
        grown = np.fromiter((2 * each for each in x.flatten().tolist()), np.float32)
        return torch.from_numpy(grown).view(x.shape).to(x.device)

    result = verdict(prepared, function)
    assert (result.outcome, result.gap) == ("verified", None), result.reason


def test_with_no_compiler_a_pass_is_no_evidence(prepared, torch, monkeypatch):
    from hipclaim_engines.pytorch import allocator

    monkeypatch.setenv("CC", "false")
    monkeypatch.setattr(allocator, "_hook", allocator._hook.__wrapped__)
    result = verdict(prepared, lambda x: x * 2)
    assert (result.outcome, result.gap) == ("verified", "unguarded")
    assert "false could not build" in result.warnings[0]
    assert verdict(prepared, lambda x, out: out.copy_(x * 2)).gap is None


def test_with_no_room_the_row_says_so(prepared, torch, monkeypatch):
    monkeypatch.setattr(prepared, "usable_bytes", 2**26)
    result = verdict(prepared, lambda x: x.new_empty(2**25)[:1].zero_() + x * 2)
    assert result.outcome == "verified"
    assert "there was no room" in result.warnings[0]


def test_libraries_and_autograd_work_on_lent_memory(prepared, torch):
    def convolve(x, w, stride, dilation, pre_padding, **others):
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return torch.conv2d(x, w, None, stride, pre_padding, dilation)

    graph = graph_of(convolution("ConvolutionFwd", (2, 16, 9, 9), 16, 3).stored().graph)
    for result in (
        judged(prepared, graph, {"ConvolutionFwd": convolve}),
        verdict(prepared, lambda x: torch.autograd.grad(x.requires_grad_().square().sum(), x)),
    ):
        assert (result.outcome, result.warnings) == ("verified", ()), result.reason


def test_a_compiled_function_stays_compiled_for_any_number_of_shapes(prepared, torch):
    def tripling(graph, inputs):
        return lambda x: (x * 3,)

    faulty = torch.compile(lambda x: x * 2, backend=tripling, dynamic=False)
    outcomes = {verdict(prepared, faulty, x=(2, n)).outcome for n in range(2, 13)}
    assert outcomes == {"wrong"}


def test_a_switch_that_stops_compiling_is_named_in_the_row(prepared, torch, monkeypatch):
    compiled = torch.compile(lambda x: x * 2, backend="eager")
    monkeypatch.setenv("TORCH_COMPILE_DISABLE", "1")
    assert "TORCH_COMPILE_DISABLE is set" in verdict(prepared, compiled).warnings[0]


def test_dynamo_does_not_trace_the_allocator(prepared, torch):
    def function(x):
        x.unique()  # It breaks the graph, and so runs eagerly while Dynamo looks for frames.
        return x * 2

    result = verdict(prepared, torch.compile(function, backend="eager"))
    assert (result.outcome, result.warnings) == ("verified", ()), result.reason
    traced = {code().co_name for code in torch._dynamo.convert_frame.input_codes.seen if code()}
    assert "function" in traced
    assert not traced & {"_lend", "lend"}


def test_a_timed_function_has_pytorchs_own_memory(prepared, torch):
    lent = []

    def function(x):
        y = x * 2
        lent.append(prepared.loans.name(y.data_ptr(), "y"))
        return y

    engine = engine_of(prepared, {"Scale": function})
    request = Time(Case("case", graph_for(scale)), Settings(), samples=2, unverified=False)
    assert len(answer(request, engine, prepared, lambda stage: None).seconds) == 2
    assert (lent[0], lent[-1]) == (True, False)


@pytest.mark.parametrize("each_kind", ["amd", "nvidia"], indirect=True)
def test_work_on_another_stream_is_waited_for(prepared, torch):
    def function(x):
        with torch.cuda.stream(torch.cuda.Stream()):
            y = torch.empty_like(x)
            torch.cuda._sleep(20_000_000)
            return torch.mul(x, 2, out=y)

    assert verdict(prepared, function).outcome == "verified"
