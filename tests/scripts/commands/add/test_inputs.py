"""`hipclaim add --inputs`: arrays as a case's golden files."""

import re
import subprocess

import numpy as np
import pytest

from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.graph.arrays import numpy_type, read_golden
from hipclaim.graph.dtypes import DATA_TYPES
from support.adding import add, assert_verifies, cases, graph_file
from support.claims import hipclaim, snapshot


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
