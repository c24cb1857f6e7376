"""The file's format, and which of its calls count."""

import gzip
import io
import json
import random
import tracemalloc
from collections import Counter
from itertools import chain

import pytest

from hipclaim.util.errors import FileError
from hipclaim_scripts.workloads.reading import read_workload
from hipclaim_scripts.workloads.traces import events, from_trace, kinds, nesting
from hipclaim_scripts.workloads.traces.counting import NO_STRIDES, converters
from hipclaim_scripts.workloads.wanted import Ignored, Unconverted, Wanted
from support.traces import read, record, trace_of

MM = {
    "Input Dims": [[2, 3], [3, 4]],
    "Input Strides": [[3, 1], [1, 3]],
    "Input type": ["float", "float"],
    "Concrete Inputs": ["", ""],
}


def event(name, ts, dur=1, args=None, *, cat="cpu_op", tid=1):
    """As Kineto lays it out. Like Kineto, it escapes nothing in a name or in `args` as text."""
    details = args if isinstance(args, str) else json.dumps(args or {})[1:-1]
    return (
        f'\n  {{\n    "ph": "X", "cat": "{cat}", "name": "{name}", "pid": 7, "tid": {tid},\n'
        f'    "ts": {ts}, "dur": {dur},\n    "args": {{\n      {details}\n    }}\n  }}'
    )


def launch(kernel, ts, correlation, name="hipLaunchKernel", tid=1, op_id=0):
    ids = {"correlation": correlation, "External id": op_id}
    return [
        event(name, ts, 0.5, ids, cat="cuda_runtime", tid=tid),
        event(kernel, ts + 1000, 1, ids, cat="kernel", tid=0),
    ]


def trace(*entries, header=""):
    listed = ",".join(entries)
    return f'{{{header}\n  "traceEvents": [{listed}\n  ],\n  "traceName": "t"\n}}'.encode()


def counts(found, kind):
    total = Counter()
    for each in found:
        total[each.name] += each.calls * isinstance(each, kind)
    return +total


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(events, "PIECE", 2**12)


@pytest.fixture
def step(torch):
    nn = torch.nn
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(16, 5))
    x, dy = torch.ones(2, 3, 6, 6), torch.ones(2, 5)
    return lambda: model(x).backward(dy)


def test_each_op_of_a_training_step_is_counted_once(step):
    content = trace_of(lambda: [step() for _ in range(3)], with_stack=True, profile_memory=True)
    found = read(content)
    wanted = counts(found, Wanted)
    assert wanted["aten::convolution"] == wanted["aten::addmm"] == 3
    assert wanted["aten::mm"] == wanted["aten::convolution_backward"] == 6  # Two gradients each.
    assert not {"aten::conv2d", "aten::_convolution", "aten::linear"} & set(wanted)
    assert not counts(found, Unconverted)
    entries = json.loads(content)["traceEvents"]
    recorded = Counter(entry["name"] for entry in entries if entry.get("cat") == "cpu_op")
    assert counts(found, tuple) == recorded + Counter({"aten::convolution_backward": 3})


def test_a_trace_that_was_saved_again_reads_the_same(step, small_pieces):
    content = trace_of(step)
    document = json.loads(content)
    shuffled = random.Random(0).sample(document["traceEvents"], len(document["traceEvents"]))
    expected = read(content)
    for again in (
        json.dumps(document, separators=(",", ":")).encode(),
        json.dumps(document, indent=1, sort_keys=True).encode("utf-8-sig"),
        content.decode().replace("\n", "\r\n").encode("utf-16"),
        json.dumps(shuffled).encode(),
    ):
        assert read(again) == expected


def test_autocast_gives_the_types_after_the_cast(torch):
    a, x, w = torch.ones(4, 4), torch.ones(1, 2, 4, 4), torch.ones(2, 2, 1, 1)
    with torch.autocast("cpu", torch.bfloat16):
        found = record(lambda: (torch.addmm(a, a, a), torch.conv2d(x, w)))
    products = [e for e in found if isinstance(e, Wanted) and e.name != "aten::copy_"]
    assert [(each.name, each.calls) for each in products] == [
        ("aten::addmm", 1),
        ("aten::convolution", 1),
    ]
    assert all("_bf16_" in each.draft.id for each in products)


def test_vmap_gives_the_product_that_ran(torch):
    a, b = torch.ones(5, 2, 3), torch.ones(5, 3, 4)
    [case] = (e for e in record(lambda: torch.vmap(torch.mm)(a, b)) if isinstance(e, Wanted))
    assert case.draft.id.startswith("5x2x3_by_5x3x4")


def test_a_fused_layer_is_the_ops_inside_it(torch):
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    x = torch.ones(2, 3, 8)
    with torch.no_grad():
        found = record(lambda: layer(x))
    assert counts(found, Ignored)["aten::_transformer_encoder_layer_fwd"] == 1
    wanted = counts(found, Wanted)
    assert (wanted["aten::bmm"], wanted["aten::_addmm_activation"]) == (2, 1)


def test_every_idle_op_and_wrapper_exists(torch):
    names = (name for name in kinds.IDLE | kinds.WRAPPERS if name.startswith("aten::"))
    assert not [name for name in names if not hasattr(torch.ops.aten, name.removeprefix("aten::"))]


def test_threads_do_not_nest_in_each_other():
    found = read(trace(event("aten::mm", 2, 1, MM, tid=2), event("aten::mm", 0, 9, MM)))
    assert counts(found, Wanted) == {"aten::mm": 2}


def test_whole_microseconds_do_not_make_neighbours_nest():
    spans = [(10, 0), (10, 2), (12, 0), (12, 1)]
    entries = [event("aten::mm", *span, MM | {"External id": at}) for at, span in enumerate(spans)]
    assert counts(read(trace(*entries)), Wanted) == {"aten::mm": 4}


def test_an_unknown_op_is_listed_and_hides_no_product():
    found = read(
        trace(
            event("aten::novel", 0, 9, MM),
            event("aten::mm", 1, 1, MM),
            event("aten::its_helper", 3, 1, MM),
            event("MyFunction", 20, 9, MM),
            event("aten::other", 21, 1, MM),
            event("Torch-Compiled Region: 0/0", 40, 9),
        )
    )
    assert counts(found, Wanted) == {"aten::mm": 1}
    listed = {"aten::novel", "MyFunction", "aten::other", "Torch-Compiled Region: 0/0"}
    assert counts(found, Unconverted) == Counter(listed)


def test_no_kernel_goes_unsaid():
    found = read(
        trace(
            event("MyFunction", 0, 9, MM),
            event("aten::mm", 1, 5, MM | {"External id": 77}),
            *launch("Cijk_gemm", 2, 1),
            *launch("Cijk_from_a_renumbered_thread", 3, 2, tid=99, op_id=77),
            event("triton_poi_fused_relu_0", 10, 5, MM),
            *launch("triton_", 11, 3),
            event("aten::linear", 20, 5, MM),
            *launch("void in_a_wrapper<float>(int)", 21, 4),
            *launch("outside", 30, 5),
            *launch("replayed", 40, 6, "hipGraphLaunch"),
            launch("never_launched", 50, 7)[1],
        )
    )
    assert counts(found, Wanted) == {"aten::mm": 1}
    assert counts(found, Unconverted) == Counter(
        ["triton_poi_fused_relu_0", "in_a_wrapper", "outside", "hipGraphLaunch", "never_launched"]
    )


def test_what_kineto_leaves_unescaped_loses_no_call(small_pieces):
    mm = json.dumps(MM)[1:-1]
    odd = [
        event('lib = Library("a", {"b": 1})\n(1): <module>', 0, 1, cat="python_function"),
        event("torch\\utils\\x.py(2): \x01\xff", 0, 1, cat="python_function"),
        event("kernel", 0, 1, '"blocks per SM": inf, "warps": -nan', cat="gpu_memset"),
        event("comms", 0, 1, '"Process Group Description": ,"a": 1', cat="user_annotation"),
        '\n  {\n    "name": "thread_name", "ph": "M", "args": {"name": "thread ("main")"}\n  }',
    ]
    calls = (
        [entry, event("aten::mm", 10 * at, 5, f'"Call stack": "C:\\a "b"", {mm}, "x": nan')]
        for at, entry in enumerate(odd * 20)
    )
    content = trace(*chain(*calls), header='"mine": not json,').replace("\xff".encode(), b"\xff")
    [case] = read(content)
    assert (case.calls, case.draft) == (100, read(trace(event("aten::mm", 0, 1, MM)))[0].draft)


def test_older_versions_lack_strides_and_then_values(step):
    document = json.loads(trace_of(step))
    for key in ("Input Strides", "Concrete Inputs"):
        for entry in document["traceEvents"]:
            entry.get("args", {}).pop(key, None)
        found = read(json.dumps(document).encode())
        assert all(NO_STRIDES in each.assumed for each in found if isinstance(each, Wanted))
        [linear] = (e for e in found if isinstance(e, Wanted) and e.name == "aten::addmm")
        assert "b_transposed" in linear.draft.id
        is_refused = "aten::convolution" in counts(found, Unconverted)
        assert is_refused == (key == "Concrete Inputs")


def test_a_trace_cut_anywhere_is_refused():
    content = trace(*(event("aten::mm", 10 * at, 5, MM) for at in range(2)))
    for length in range(len(content)):
        with pytest.raises(FileError, match=r"trace\.json: .*(cut off|only the start)"):
            read(content[:length])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x89PNG\r\n", "no PyTorch profiler trace"),
        (b'{"nodes": [{"name": "aten::mm"}]}', "no PyTorch profiler trace"),
        (trace(), "has no PyTorch ops"),
        (trace(*launch("kernel", 0, 1)), "has no PyTorch ops"),
        (trace(event("aten::mm", 0)), "record_shapes=True"),
        (b'[{"name": "aten::mm", "ph": "X", "ts": 1, "dur": 1, "args": {}}]', "record_shapes=True"),
        (trace(event("aten::mm", 0, 1, MM)) * 2, "its own file"),
        (trace(event("aten::mm", 0, 1, MM)[:90] + event("aten::mm", 5, 1, MM)), "damaged"),
        (trace(event("aten::mm", 0, 1, MM | {"Input Dims": [["a"], []]})), "damaged"),
        (trace(event("aten::mm", "null", 1, MM)), r"damaged .* got `null` - at `\$.ts`"),
        (trace(event("aten::mm", 1e30, 1, MM)), "damaged"),
        (trace(*(event("f", at, 999 - 2 * at, MM) for at in range(300))), "nested more than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(content, message):
    with pytest.raises(FileError, match=message):
        read(content)


def test_the_limits_are_kept(monkeypatch, small_pieces):
    monkeypatch.setattr(events, "LONGEST_EVENT", 2**13)
    monkeypatch.setattr(nesting, "MOST_DISTINCT", 5)
    with pytest.raises(FileError, match="more than 8192 characters"):
        read(trace(event("a" * 2**15, 0)))
    with pytest.raises(FileError, match="more than 5 distinct"):
        read(trace(*(event(f"op{at}", at) for at in range(6))))


def test_a_trace_past_the_limit_is_refused_at_once_if_its_size_is_known(monkeypatch, tmp_path):
    content = trace(*(event("aten::mm", 10 * at, 5, MM) for at in range(8000)))
    with (tmp_path / "trace.json").open("w+b") as file:
        file.write(content)
        file.truncate(2**33 + 1)
        file.seek(0)
        with pytest.raises(FileError, match="limit of 8192 MiB"):
            read_workload(file)
        assert file.tell() < len(content)
    monkeypatch.setattr(events, "MAX_TRACE_BYTES", 2**20)
    with pytest.raises(FileError, match="limit of 1 MiB"):
        read_workload(io.BytesIO(gzip.compress(content)))


def test_a_dim_given_by_name_is_read_from_the_call_with_its_number():
    def summed(kind, dims):
        types, values = ["float", kind, "Scalar", ""], ["", dims, "False", ""]
        lists = [[2, 3], [], [], []], [[3, 1], [], [], []], types, values
        return dict(zip(MM, lists, strict=True))

    outer, inner = summed("", ""), summed("ScalarList", "[1]")
    found = read(trace(event("aten::sum", 0, 9, outer), event("aten::sum", 1, 5, inner)))
    [case] = (one for one in found if isinstance(one, Wanted))
    assert case.draft.id.startswith("sum_2x3_to_2x1")


def test_endless_space_is_refused(monkeypatch, small_pieces):
    monkeypatch.setattr(events, "LONGEST_EVENT", 2**14)
    monkeypatch.setattr(events, "LONGEST_HEADER", 2**14)
    call, space = event("aten::mm", 0, 1, MM), " " * 2**15
    with pytest.raises(FileError, match="event there of more than 16384 characters"):
        read(trace(call, space + call))
    with pytest.raises(FileError, match="more than 16384 characters after its events"):
        read(trace(call) + space.encode())


@pytest.mark.parametrize(
    ("name", "size", "value", "reason"),
    [
        ("aten::clamp_min", 4, "9" * 400, "not recorded"),
        ("aten::mul", 4, "-" + "9" * 400, "not recorded"),
        ("aten::clamp_min", -4, "1", "negative"),
        ("aten::clamp_min", 2**63, "1", "too large"),
    ],
    ids=["bound", "factor", "negative size", "huge size"],
)
def test_a_number_that_pytorch_cannot_record_refuses_its_call(name, size, value, reason):
    lists = [[size], []], [[1], []], ["float", "Scalar"], ["", value]
    [found] = read(trace(event(name, 0, 1, dict(zip(MM, lists, strict=True)))))
    assert isinstance(found, Unconverted) and reason in found.reason


def test_an_infinite_epsilon_is_refused_since_json_has_none():
    dims, strides = [[2, 4], [], [4], [4], []], [[4, 1], [], [1], [1], []]
    types = ["float", "ScalarList", "float", "float", "Scalar"]
    args = dict(zip(MM, (dims, strides, types, ["", "[4]", "", "", "inf"]), strict=True))
    [found] = read(trace(event("aten::native_layer_norm", 0, 1, args)))
    assert "infinite or NaN" in found.reason


def test_a_call_with_any_arguments_is_accounted_for():
    rng, names = random.Random(0), sorted(converters())
    sizes = [1, 2, 3, 4] * 4 + [0, -5, 2**40]
    values = ["", "0", "1", "-1", "0.5", "True", "[]", "[1, 1]", "[0, -1]", "9" * 400]

    def argument(is_tensor):
        if not is_tensor:
            return [], [], "Scalar", rng.choice(values)
        dims = rng.choices(sizes, k=rng.randrange(5))
        return dims, rng.choices(sizes, k=len(dims)), rng.choice(["float", "c10::Half", "int"]), ""

    for name in rng.choices(names, k=500):
        tensors = rng.randint(1, 4)
        lists = zip(*(argument(at < tensors) for at in range(rng.randint(1, 10))), strict=True)
        found = read(trace(event(name, 0, 1, dict(zip(MM, lists, strict=True)))))
        assert {one.name for one in found} == {name}


def test_the_file_is_not_held_in_memory():
    read(trace(event("aten::mm", 0, 1, MM)))  # Its imports are not to count.
    padded = MM | {"Call stack": "x" * 4000}
    file = io.BytesIO(trace(*(event("aten::mm", 10 * at, 5, padded) for at in range(4000))))
    tracemalloc.start()
    try:
        [case] = from_trace(file)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert case.calls == 4000
    assert peak < file.tell() / 4
