"""`hipclaim add`: ops, graphs, and where their cases go."""

import json
import re
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from sys import executable

import numpy as np
import pytest
from click.testing import CliRunner

from hipclaim.authoring.ops.convolution import convolution
from hipclaim.authoring.ops.layernorm import layernorm
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.authoring.problem import scalar
from hipclaim.authoring.registry import all_forms
from hipclaim.authoring.sweep import write_sweep
from hipclaim.graph.arrays import numpy_type, read_golden
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.identity import problem_key
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError
from hipclaim_scripts.cli import main
from hipclaim_scripts.workloads import writing
from support.claims import add_claim, entries_of, hipclaim, snapshot
from support.interruptions import interruptions
from support.paths import PROJECT

CONV = "--op conv x=2x3x7x5 filters=4 window=3x2"
MANY = ",".join(map(str, range(1, 1001)))


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "suite/bundles").mkdir(parents=True)
    return tmp_path / "suite"


@pytest.fixture
def upstream(tmp_path, corpus):
    copy = shutil.copytree(corpus, tmp_path / "upstream", copy_function=shutil.copyfile)
    for path in (copy, *copy.rglob("*")):
        path.chmod(0o755)
    return copy


def add(suite, words, *more, status=0):
    result = hipclaim("add", "--suite", suite, *shlex.split(words), *more)
    assert result.exit_code == status, result.output
    return result.output


def cases(suite):
    return {entry.test: entry.load() for entry in Suite.find(suite).entries()}


def assert_verifies(suite):
    result = hipclaim("verify", "--suite", suite)
    assert result.exit_code == 0 and "warning:" not in result.output, result.output


def graph_file(suite, document, name="graph.json"):
    path = suite.parent / name
    path.write_text(json.dumps(document))
    return path


def disguised(document):
    """The same problem under other uids and names, with its tensors in another order."""

    def changed(key, value):
        if isinstance(value, dict):
            return {k: changed(k, v) for k, v in value.items()}
        if isinstance(value, list):
            return [changed(key, item) for item in value]
        is_uid = key.endswith("uid") and key != "axis_tensor_uid" and value is not None
        return 900 - value if is_uid else "other" if key == "name" else value

    document = changed("", document)
    return document | {"tensors": document["tensors"][::-1]}


def test_the_cross_product_with_its_outputs_inferred(suite):
    add(suite, f"{CONV} stride=1,2x1 --dtype fp32,half --layout nchw,nhwc --strides packed,padded")
    made = cases(suite)
    assert len(made) == 16
    case = made["quick_ConvolutionFwd_Default.2x3x7x5_k4_f3x2_s2x1_fp16_nhwc"]
    y = case.graph.nodes[0].ports["y"]
    assert (y.dims, y.strides, y.dtype) == ((2, 4, 3, 4), (48, 1, 16, 4), "half")
    assert_verifies(suite)


def test_mixed_far_and_unaligned_storage(suite):
    add(suite, "--op add x=3x2x5 x2=1x2x5 --strides mixed,far31,unaligned")
    add(suite, "--op abs x=3x2x5 --layout mixed")
    tensors = {
        test.partition("_fp32_")[2]: list(case.graph.tensors.values())
        for test, case in cases(suite).items()
    }
    mixed = tensors.pop("ncw_in_0_padded_out_0_spread")
    assert [t.strides for t in mixed] == [(21, 8, 1), (10, 5, 1), (20, 10, 2)]
    assert [t.alignment for t in tensors.pop("ncw_unaligned")] == [4, 4, 4]
    assert [t.strides for t in tensors.pop("ncw_in_0_nwc")] == [(10, 1, 2), (10, 5, 1)]
    far = [[t.name for t in listed if t.span > 2**31] for listed in tensors.values()]
    assert far == [["in_0"], ["out_0"]]


@pytest.mark.parametrize("form", all_forms(), ids=lambda form: form.op)
def test_every_op_has_an_example_that_works_and_random_cases(suite, form):
    example, _ = (
        line
        for line in add(suite, f"--op {form.op}", status=2).splitlines()
        if "hipclaim add" in line
    )
    assert "Added 12 cases" in add(suite, f"--op {form.op} --random 12 --seed 3")
    add(suite, example.partition("hipclaim add")[2])
    for case in cases(suite).values():
        assert [node.op.name for node in case.graph.nodes] == [form.op]
        assert case.work() < 3_000_000
    assert_verifies(suite)


def test_random_cases_follow_the_seed_and_keep_what_is_given(suite):
    add(suite, "--op conv --random 3 --seed 1 filters=6 groups=1")
    assert list(entries_of(suite)) == [
        "1x6x2x1_k6_f1x3_s1x2_p0x1_fp32_nchw",
        "6x2x3x63_k6_f3x1_s2x2_p1x0_d1x2_fp32_nchw",
        "9x13x15x1_k6_f5x3_p3x1_d2x1_fp32_nchw",
    ]
    assert "Added 0 cases" in add(suite, "--op conv --random 3 --seed 1 filters=6 groups=1")
    assert "Added 3 cases" in add(suite, "--op conv --random 3 --seed 2 filters=6 groups=1")
    assert "1 of 2 random problems" in add(suite, "--op abs x=3 --random 2", status=1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--op convolutoin", "did you mean 'convolution'"),
        ("--op conv x=1x1x5 filter=2 window=1", "did you mean 'filters'"),
        ("--op conv x=1x1x5", "ConvolutionFwd needs window, filters"),
        ("--op conv x=5 --random 1", "x needs N, C and spatial dims"),
        ("--op abs x=2*3", "joined by x"),
        ("--op abs x=2x0", "1 or more"),
        ("--op abs 2x3", "is not NAME=VALUE"),
        ("--op abs x = 2", "no space around ="),
        ("--op abs x=2, 3", "no space after = or after a comma"),
        ("--op conv x=1x1x5 kernel=2", "did you mean 'window'"),
        ("--op abs x=2 x=3", "given twice"),
        ("--op abs x=2 --dtype fp17", "--dtype: 'fp17' is unknown"),
        ("--op abs x=2 --strides paded", "did you mean 'padded'"),
        ("--op abs x=2 --seed 1", "--seed needs --random"),
        ("--op abs --random 30000", "the limit is 20,000"),
        pytest.param(
            "--op conv x=1x1x9 "
            + " ".join(f"{name}={MANY}" for name in ("filters", "window", "pad")),
            "makes 1,000,000,000 cases",
            id="a billion",
        ),
        ("--from-miopen - --dtype fp16", "need --op"),
        ("", "Give one of"),
    ],
)
def test_a_slip_is_explained_and_writes_nothing(suite, words, message):
    assert message in add(suite, words, status=2)
    assert snapshot(suite) == {}


def test_what_cannot_be_made_is_listed_and_the_rest_is_added(suite):
    output = add(suite, "--op maxpool x=1x1x4x4 window=2,5", status=1)
    assert "window=5" in output and "reaches over 5, but the input has 4" in output
    assert list(entries_of(suite)) == ["max_1x1x4x4_w2x2_fp32_nchw"]


def test_later_cases_join_the_sweep_in_order(suite):
    for words in ("stride=2", "pad=1 --strides unaligned", "mode=convolution", "stride=3"):
        add(suite, f"{CONV} {words}")
    [bundle] = Suite.find(suite).bundles()
    ids = [entry.id for entry in bundle.entries()]
    assert ids == sorted(ids) and len(ids) == 4
    assert len(bundle.path.read_text().splitlines()) == 6
    assert_verifies(suite)


def test_a_problem_is_skipped_in_any_tier_under_any_uids_and_names(suite):
    add(suite, "--op layernorm x=3x8 --tier full")
    before = snapshot(suite)
    same = layernorm((3, 8), epsilon=scalar(float(np.float32(1e-5)))).stored().graph
    output = add(suite, "--from-graph", graph_file(suite, disguised(same)))
    assert (
        "there already, as full_Layernorm_Default.ln_3x8_last1_saved_fp32_channels_first" in output
    )
    assert snapshot(suite) == before
    assert "Added 2 cases" in add(suite, "--op layernorm x=3x8 epsilon=1e-4,1e-3 --tier full")
    values = {case.graph.nodes[0].ports["epsilon"].value for case in cases(suite).values()}
    assert values == {1e-5, 1e-4, 1e-3} and len(Suite.find(suite).bundles()) == 1


def test_a_template_that_fixes_another_value_is_left_alone(suite):
    write_sweep(suite / "bundles/quick/Pointwise/Default", [pointwise("abs", (3,)).stored()])
    before = snapshot(suite)
    assert "+ quick_Pointwise_Variant2.neg_3_" in add(suite, "--op neg x=3")
    assert before.items() <= snapshot(suite).items()
    assert "+ quick_Pointwise_Default.abs_4_" in add(suite, "--op abs x=4")


def test_a_case_joins_the_sweep_that_is_most_like_it(suite):
    shutil.copytree(
        PROJECT / "bundles/quick/ConvolutionFwd", suite / "bundles/quick/ConvolutionFwd"
    )
    assert "_Plain." in add(suite, "--op conv x=2x3x19x5 filters=4 window=3x2")
    assert "_FarOffsets." in add(suite, "--op conv x=5x3x19x5 filters=4 window=3 --strides far32")
    assert_verifies(suite)


def test_an_id_that_another_problem_has_gets_a_suffix(suite):
    add(suite, "--op abs x=3")
    [sweep] = suite.rglob("sweep.json")
    sweep.write_text(sweep.read_text().replace("abs_3_", "abs_4_"))
    add(suite, "--op abs x=4")
    first, second = entries_of(suite)
    assert second[:-7] == first
    assert_verifies(suite)


def test_a_new_case_never_inherits_a_stale_claim(suite):
    add(suite, "--op abs x=3")
    add_claim(*entries_of(suite).values())
    shutil.rmtree(suite / "bundles/quick")
    assert "_Variant2." in add(suite, "--op abs x=3,4")
    add_claim(entries_of(suite)["abs_4_fp32_channels_first"])
    [sweep] = suite.rglob("sweep.json")
    sweep.write_text(sweep.read_text().replace("abs_4_", "renamed_").replace("[4]", "[5]"))
    output = add(suite, "--op abs x=4")
    assert "_Variant3." in output and "finds faults in quick/Pointwise/Variant2" in output


@pytest.mark.parametrize(("encoding", "end"), [("utf-16", "\r\n"), ("utf-8", "\n")])
@pytest.mark.parametrize("indent", [2, "\t", None])
def test_a_sweep_keeps_its_formatting(suite, encoding, end, indent):
    def saved(document, encoding="utf-8", end="\n"):
        return (json.dumps(document, indent=indent) + "\n").replace("\n", end).encode(encoding)

    add(suite, "--op abs x=3,5")
    [sweep] = suite.rglob("sweep.json")
    sweep.write_bytes(saved({"note": "kept"} | json.loads(sweep.read_bytes()), encoding, end))
    add(suite, "--op abs x=2,4,6")
    document = json.loads(sweep.read_bytes())
    assert [case["id"][4] for case in document["cases"]] == list("23456")
    assert sweep.read_bytes() == saved(document) and document["note"] == "kept"


def test_upstreams_sweeps_take_our_cases_in_their_own_uids(upstream):
    before = {test: case.digest() for test, case in cases(upstream).items()}
    assert "+ quick_ConvolutionBwd_Default." in add(
        upstream, "--op dgrad x=2x3x7x5 filters=4 window=3x2 --dtype int8"
    )
    assert "+ quick_Layernorm_Default." in add(upstream, "--op layernorm x=3x8 epsilon=0.5")
    after = cases(upstream)
    conv, norm = (case for test, case in after.items() if test not in before)
    wanted = convolution("ConvolutionBwd", (2, 3, 7, 5), 4, (3, 2)).stored("int8")
    assert [list(t.dims) for t in conv.graph.nodes[0].ports.values()] == [
        wanted.graph["tensors"][uid]["dims"] for uid in (2, 1, 0)
    ]
    assert set(conv.metadata.inputs) == {tensor.uid for tensor in conv.graph.inputs}
    assert norm.graph.nodes[0].ports["epsilon"].value == 0.5
    assert {test: after[test].digest() for test in before} == before
    assert hipclaim("verify", "--suite", upstream).exit_code == 0


def test_each_of_upstreams_sweeps_takes_back_a_case_that_it_lost(upstream, suite):
    for bundle in (bundle for bundle in Suite.find(upstream).bundles() if bundle.is_sweep):
        folder = shutil.copytree(bundle.path.parent, suite / "bundles/quick/Op/Sweep")
        (folder / "support.json").unlink(missing_ok=True)
        document, lost = json.loads(bundle.path.read_text()), bundle.entries()[-1].load().graph
        (folder / "sweep.json").write_text(json.dumps(document | {"cases": document["cases"][:1]}))
        output = add(suite, "--from-graph", graph_file(suite, disguised(lost.to_dict())))
        assert "+ quick_Op_Sweep." in output, bundle.name
        assert problem_key(lost) in {problem_key(case.graph) for case in cases(suite).values()}
        assert not any(
            entry.unused_values()
            for entry in Suite.find(suite).entries()
            if entry.id != document["cases"][0]["id"]
        )
        shutil.rmtree(folder)


def test_a_graph_of_unknown_nodes_with_the_metadata_beside_it(suite):
    document = pointwise("abs", (3,)).stored().graph
    document["nodes"][0]["type"] = "RopeAttributes"
    path = graph_file(suite, document)
    add(suite, "--from-graph", path)
    recipe = {"inputs": {"900": {"kind": "fixed", "value": 2}}}
    graph_file(suite, recipe, "graph.meta.json")
    add(suite, "--from-graph", graph_file(suite, disguised(document)))
    assert "Added 0" in add(suite, "--from-graph", path)
    plain, fixed = cases(suite).values()
    assert plain.test.startswith("quick_Rope_Default.abs_3_fp32_")
    assert (plain.graph.to_dict(), fixed.metadata.inputs[0].value) == (document, 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_graph_as_people_save_it_or_pipe_it(suite, encoding):
    document = pointwise("abs", (3,)).stored().graph
    saved = json.dumps(document, indent=2).replace("\n", "\r\n").encode(encoding)
    words = ["add", "--suite", str(suite), "--from-graph", "-"]
    assert "Added 1 case" in CliRunner().invoke(main, words, input=saved).output
    (path := suite.parent / "Zoë's graph.json").write_bytes(saved)
    assert "Added 0 cases; 1 there" in add(suite, "--from-graph", path)
    assert [case.graph.to_dict() for case in cases(suite).values()] == [document]
    refused = CliRunner().invoke(main, words, input='{"nodes": [],}')
    assert refused.exit_code == 1 and "<stdin>" in refused.output and "not JSON" in refused.output


def test_a_key_that_means_nothing_is_named(suite):
    document = pointwise("abs", (3,)).stored().graph
    assert "warning" not in add(suite, "--from-graph", graph_file(suite, document))
    document["wibble"] = 3
    assert "no meaning to wibble" in add(suite, "--from-graph", graph_file(suite, document))


def test_no_name_in_a_graph_leads_out_of_the_suite(suite):
    document = pointwise("abs", (3,)).stored().graph
    document["nodes"][0]["type"] = "../../../OutAttributes"
    document["nodes"][0]["inputs"]["operation"] = "../" * 200
    np.savez(npz := suite.parent / "bug.npz", in_0=np.zeros(3))
    path = graph_file(suite, document)
    add(suite, "--from-graph", path, "--inputs", npz)
    assert set(suite.parent.iterdir()) == {suite, npz, path}
    [case] = cases(suite).values()
    assert case.golden.inputs[0].resolve().is_relative_to(suite / "bundles/quick")


def test_a_full_sweep_gets_no_more_cases(suite, monkeypatch):
    monkeypatch.setattr("hipclaim_scripts.workloads.placing.MAX_SWEEP_CASES", 2)
    add(suite, "--op abs x=1,2,3")
    add(suite, "--op abs x=4,5")
    assert [len(bundle.entries()) for bundle in Suite.find(suite).bundles()] == [2, 2, 1]


@pytest.mark.parametrize("sweep_exists", [False, True])
def test_ctrl_c_at_any_write_loses_nothing(suite, monkeypatch, sweep_exists):
    if sweep_exists:
        add(suite, "--op abs x=2")
    before = set(cases(suite))
    np.savez(npz := suite.parent / "bug.npz", in_0=np.zeros(3))
    words = ("add", "--suite", suite, "--op", "abs", "x=3", "--inputs", npz)
    for _ in interruptions(monkeypatch, lambda: hipclaim(*words)):
        assert set(cases(suite)) == before
    [added] = (case for test, case in cases(suite).items() if test not in before)
    assert added.golden.inputs
    assert_verifies(suite)


def test_a_graph_that_contradicts_itself_is_refused(suite):
    document = pointwise("abs", (3,)).stored().graph
    document["tensors"][0]["dims"] = [2]
    assert "do not broadcast" in add(suite, "--from-graph", graph_file(suite, document), status=1)
    assert snapshot(suite) == {}


def test_inputs_by_name_or_uid_become_golden_files(suite):
    subprocess.run(["git", "init", "-q", suite], check=True)
    (suite / ".gitignore").write_text("*.bin\n")
    draft = pointwise("binary_select", *[(2, 3, 4)] * 3).stored("bf16 channels_last padded")
    x = np.arange(24.0).reshape(2, 3, 4)
    x[0, 0, 0] = np.nan
    arrays = {"in_0": x, "1": (-x).astype(numpy_type("bfloat16")), "input_2": x > 9}
    np.savez(npz := suite.parent / "bug.npz", **arrays, got_3=x)
    words = ("--from-graph", graph_file(suite, draft.graph))
    add(suite, *words)
    assert "git ignores" in add(suite, *words, "--inputs", npz)
    assert "Added 0" in add(suite, *words, "--inputs", npz)
    _, case = cases(suite).values()
    for tensor, array in zip(case.graph.inputs, (x, -x, x > 9), strict=True):
        np.testing.assert_array_equal(read_golden(case.golden.inputs[tensor.uid], tensor), array)
    assert_verifies(suite)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.zeros((2, 3))}, "in_0 needs one array, called input_0 or 0 or in_0"),
        ({"in_0": np.zeros((3, 2))}, "has the shape [3, 2]"),
        ({"in_0": np.zeros(10**5)}, "is larger than in_0"),
        ({"in_0": np.full((2, 3), 0.1)}, "cannot hold its float64 array's values exactly"),
        ({"in_0": np.full((2, 3), "a")}, "but its array is <U1"),
        ({"in_0": np.full((2, 3), None)}, "is no .npz file of plain arrays"),
        ({"in_0": np.zeros((2, 3)), "bias": np.zeros(3)}, "no tensor of the case takes bias"),
        ({"in_0": np.zeros((2, 3), "V1")}, "raw bytes of another type"),
    ],
)
def test_inputs_that_do_not_suit_are_refused(suite, arrays, message):
    np.savez(npz := suite.parent / "bug.npz", **arrays)
    assert message in add(suite, "--op abs x=2x3 --inputs", npz, status=1)
    assert snapshot(suite) == {}


def stored_bytes(suite, dtype, array):
    np.savez(npz := suite.parent / "bug.npz", in_0=array)
    graph = graph_file(suite, pointwise("identity", array.shape).stored(dtype).graph)
    result = hipclaim("add", "--suite", suite, "--from-graph", graph, "--inputs", npz)
    if result.exit_code:
        assert result.exit_code == 1 and snapshot(suite) == {}
        return result.output
    [case] = cases(suite).values()
    return case.golden.inputs[0].read_bytes()


def codes_of(dtype):
    """Every code of a narrow type. Of a wide one, each sign and exponent with a few fractions."""
    bits = DATA_TYPES[dtype].bits
    codes = np.arange(2 ** min(bits, 16), dtype=f"u{max(bits // 8, 1)}")
    if bits > 16:
        codes = np.concatenate([codes << (bits - 16), codes << (bits - 16) | 1])
    return codes.view(numpy_type(dtype))


@pytest.mark.parametrize("dtype", sorted(DATA_TYPES.keys() - {"boolean"}))
def test_inputs_keep_every_bit_of_their_own_type(suite, dtype):
    array = codes_of(dtype)
    assert stored_bytes(suite, dtype, array) == array.tobytes()


@pytest.mark.parametrize("dtype", [name for name, kind in DATA_TYPES.items() if kind.is_float])
def test_special_values_in_float64_become_their_codes(suite, dtype):
    with np.errstate(invalid="ignore"):
        array = codes_of(dtype).astype(np.float64)
        stored = np.frombuffer(stored_bytes(suite, dtype, array), numpy_type(dtype))
        is_nan = np.isnan(array)
        assert stored[~is_nan].tobytes() == codes_of(dtype)[~is_nan].tobytes()
        assert np.isnan(stored[is_nan].astype(np.float64)).all()


@pytest.mark.parametrize(
    ("dtype", "value", "given"),
    [
        ("fp16", 65536, "double"),
        ("fp16", 2.0**-25, "float"),
        ("fp16", 2.0**20, "bfloat16"),
        ("fp8_e5m2", 65536, "float"),
        ("fp8_e4m3", np.inf, "float"),
        ("fp8_e4m3", 512, "fp8_e5m2"),
        ("fp8_e4m3_fnuz", -0.0, "float"),
        ("fp8_e8m0", 0, "float"),
        ("fp4_e2m1", np.nan, "float"),
        ("fp4_e2m1", 8, "int32"),
        ("fp64", 2**53 + 1, "int64"),
        ("int64", 2.0**63, "double"),
        ("int8", 128, "uint8"),
        ("uint8", -1, "int8"),
        ("int32", np.nan, "float"),
        ("bool", 2, "int32"),
    ],
)
def test_a_value_that_the_type_cannot_hold_is_named(suite, dtype, value, given):
    array = np.array([1, value], numpy_type(given))
    assert re.search(r"cannot hold .* such as \S+ at \[1\]", stored_bytes(suite, dtype, array))


def test_an_array_of_bfloat16_is_read_by_its_values(suite):
    array = np.array([1.5, -np.inf, -0.0])
    stored = stored_bytes(suite, "fp16", array.astype(numpy_type("bfloat16")))
    assert stored == array.astype(np.float16).tobytes()


def test_an_array_for_a_baked_scalar_must_agree_with_it(suite):
    arrays = {"x": np.ones((2, 3)), "scale": np.ones((1, 3)), "y": np.ones((2, 3))}
    np.savez(npz := suite.parent / "bug.npz", **arrays, epsilon=np.float32(1e-3))
    assert "baked into the graph" in add(suite, "--op rmsnorm x=2x3 --inputs", npz, status=1)
    assert "Added 1" in add(suite, "--op rmsnorm x=2x3 epsilon=1e-3 --inputs", npz)


def test_elements_that_share_memory_take_one_value(suite):
    document = pointwise("abs", (3,)).stored().graph
    document["tensors"][0]["strides"] = [0]
    np.savez(npz := suite.parent / "bug.npz", in_0=np.array([0.0, -0.0, 0.0]))
    output = add(suite, "--from-graph", graph_file(suite, document), "--inputs", npz, status=1)
    assert "share their memory" in output


def test_a_graph_is_not_added_without_the_data_beside_it(suite):
    path = graph_file(suite, pointwise("add", (3,), (3,)).stored().graph)
    first, second = (path.with_suffix(f".tensor{uid}.bin") for uid in (0, 1))
    first.write_bytes(bytes(12))
    assert "lacks graph.tensor1.bin" in add(suite, "--from-graph", path, status=1)
    first.unlink()
    outs = "".join(f"- md5: {'0' * 32}\n  path: {file.name}\n" for file in (first, second))
    path.with_suffix(".tensors.dvc").write_text(f"outs:\n{outs}")
    assert "run `dvc pull`" in add(suite, "--from-graph", path, status=1)
    assert snapshot(suite) == {}
    np.savez(npz := suite.parent / "bug.npz", in_0=np.ones(3), in_1=np.ones(3))
    assert "Added 1" in add(suite, "--from-graph", path, "--inputs", npz)
    first.write_bytes(bytes(12))
    second.write_bytes(bytes(12))
    assert "Added 1" in add(suite, "--from-graph", path)


def test_another_seed_is_another_case(suite):
    path = graph_file(suite, pointwise("abs", (3,)).stored().graph)
    add(suite, "--from-graph", path)
    graph_file(suite, {"seed": 7}, "graph.meta.json")
    add(suite, "--from-graph", path)
    assert "Added 0" in add(suite, "--from-graph", path)
    assert sorted(case.metadata.seed for case in cases(suite).values()) == [7, 42]


@pytest.mark.parametrize("flag", ["--op", "--from-miopen", "--from-graph", "--inputs"])
def test_a_second_source_does_not_replace_the_first(suite, flag):
    path = graph_file(suite, pointwise("abs", (3,)).stored().graph)
    assert f"{flag} is given twice" in add(suite, flag, path, f"{flag}={path}", status=2)


def test_a_dry_run_says_where_each_problem_is_claimed(suite):
    add(suite, "--op abs x=3,4")
    for arch in ("gfx942", "sm_90"):
        add_claim(entries_of(suite)["abs_3_fp32_channels_first"], "MINE", arch)
    shutil.rmtree(suite / ".hipclaim")
    before = snapshot(suite)
    lines = add(suite, "--op abs x=3,4,5 --dry-run").splitlines()
    assert lines[1].startswith("    claimed by MINE on gfx942 (linux), sm_90 (linux): quick_")
    assert lines[3].startswith("    has a case, but no claim: quick_Pointwise_Default.abs_4")
    assert lines[5].startswith("    has no case")
    assert lines[6].startswith("3 problems: 1 claimed, 1 with a case but no claim, 1 with no case")
    assert snapshot(suite) == before and not (suite / ".hipclaim").exists()


def test_a_failed_write_leaves_no_half_sweep(suite, monkeypatch):
    def full(path, data):
        raise FileError(path, "cannot be written: No space left on device")

    monkeypatch.setattr(writing, "write_bytes", full)
    np.savez(npz := suite.parent / "bug.npz", in_0=np.zeros(3))
    assert "No space left" in add(suite, "--op abs x=3 --inputs", npz, status=2)
    assert snapshot(suite) == {}


@pytest.mark.slow
def test_commands_at_once_lose_no_case(suite):
    def run(size):
        words = ["add", "--suite", suite, "--op", "abs", f"x={size}"]
        subprocess.run([executable, "-m", "hipclaim_scripts", *words], check=True)

    with ThreadPoolExecutor() as pool:
        list(pool.map(run, (2, 3, 4)))
    assert len(cases(suite)) == 3 and len(Suite.find(suite).bundles()) == 1


OWN_OPS = """
from hipclaim import Bound, define_op

@define_op("Project", bound=Bound.exact(), shapes=lambda x, w: product(x, w))
def project(x, w, bias=None, *, gain=1.0, flip=False, taps=(0.5, 0.5)):
    return x @ w

def product(x, w):
    if len(w) != 2 or x[-1] != w[0]:
        raise ValueError("w needs a row for each of x's columns")
    return (*x[:-1], w[1])
"""


def test_a_users_op_takes_its_ports_and_attributes(suite):
    (file := suite.parent / "ops.py").write_text(OWN_OPS)
    own = f"--ops {shlex.quote(str(file))} --op project"
    assert "x=3x5 w=3x5" in add(suite, own, status=2)
    add(suite, f"{own} x=2x3 w=3x7 gain=-0.5 flip=yes taps=1x2.5")
    [entry] = Suite.find(suite).entries()
    assert entry.id == "2x3_3x7_gainm0p5_fliptrue_taps1p0x2p5_fp32_channels_first"
    assert entry.document["values"]["tensors"][2]["dims"] == [2, 7]
    assert "needs a row" in add(suite, f"{own} x=2x3 w=4x7", status=1)
    assert "gain: 'much' is no float" in add(suite, f"{own} x=2x3 w=3x7 gain=much", status=2)
    assert "Added 5 cases" in add(suite, f"{own} --random 5")
    assert hipclaim("verify", "--suite", suite, "--ops", file).exit_code == 0


@pytest.mark.parametrize("name", ["fp64", "double", "float64"])
def test_fp64_cases_are_computed_in_fp64(suite, name):
    add(suite, f"--op matmul a=3x5 b=5x2 --dtype {name}")
    [case] = cases(suite).values()
    assert case.graph.nodes[0].attrs["compute_data_type"] == "double"
