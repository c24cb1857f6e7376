"""Upstream's `aliases`, `start_offsets` and `live_rows`, each with a kernel wrong only there."""

from dataclasses import replace

import numpy as np
import pytest

from hipclaim.suite.golden import find_golden
from hipclaim.util.errors import FieldError
from support.graphs import abs_json, single, tensor
from support.on_arrays import case_from, judged


def case_with(document, **metadata):
    return case_from(document, {"format_version": 2, **metadata})


def difference_json(strides=None, **fields):
    ports = {
        "in_0": tensor(0, "a", (3, 4), strides=strides),
        "in_1": tensor(1, "b", (3, 1), strides=strides, **fields),
        "out_0": tensor(2, "y", (3, 4)),
    }
    return single("Pointwise", ports, {"operation": "sub"})


def subtracts(a, b, y):
    y[...] = a - b


@pytest.mark.parametrize(("strides", "offset"), [((4, 1), 8), ((6, 1), 4)])
def test_a_view_lies_in_its_owner(prepared, strides, offset):
    document, gaps = difference_json(strides, alignment=4), set()

    def takes_them_for_one_if_they_meet(a, b, y):
        gaps.add(b - a)
        return {"b": a} if 0 <= b - a < 48 else {}

    assert (
        judged(prepared, case_with(document), subtracts, takes_them_for_one_if_they_meet).outcome
        == "verified"
    )
    case = case_with(document, aliases=[{"uid": 1, "of": 0, "byte_offset": offset}])
    assert judged(prepared, case, subtracts).outcome == "verified"
    gaps.clear()
    assert judged(prepared, case, subtracts, takes_them_for_one_if_they_meet).outcome == "wrong"
    assert gaps == {offset}
    assert case.digest() != case_with(document).digest()


def test_a_view_reads_zeros_between_its_owners_elements(prepared):
    document = difference_json((6, 1))
    document["tensors"][1]["strides"] = [1, 1]
    case = case_with(document, aliases=[{"uid": 1, "of": 0, "byte_offset": 16}])

    def kernel(a, b, y):
        assert b.ravel().tolist() == [0, 0, a[1, 0]]
        subtracts(a, b, y)

    assert judged(prepared, case, kernel).outcome == "verified"


def takes_abs(x, y):
    y[...] = np.abs(x)


@pytest.mark.parametrize(("alignment", "offset", "assumed"), [(0, 3, 2), (16, 96, 64)])
@pytest.mark.parametrize("name", ["x", "y"])
def test_a_buffer_starts_at_its_offset(prepared, name, alignment, offset, assumed):
    document = abs_json((2, 64), "half", (96, 1), alignment=alignment)
    case = case_with(document, start_offsets=[{"uid": "xy".index(name), "start_offset": offset}])
    seen = set()

    def rounds_down(**at):
        seen.add(at[name] % 256)
        is_handled = at[name] % assumed in (0, 16)  # As it is in each of hipclaim's own placements.
        return {} if is_handled else {name: at[name] // assumed * assumed}

    assert judged(prepared, case_with(document), takes_abs, rounds_down).outcome == "verified"
    seen.clear()
    result = judged(prepared, case, takes_abs, lambda **at: seen.add(at[name] % 256) or {})
    assert (result.outcome, seen) == ("verified", {offset}), result.reason
    assert judged(prepared, case, takes_abs, rounds_down).outcome == "wrong"


def test_an_askew_buffer_is_still_watched(prepared):
    offsets = [{"uid": uid, "start_offset": 1} for uid in (0, 1)]
    case = case_with(abs_json((2, 3), "half", (4, 1), alignment=0), start_offsets=offsets)

    def changes_x(x, y):
        takes_abs(x, y)
        x[1, 1] = 7

    def fills_a_hole(x, y):
        takes_abs(x, y)
        np.lib.stride_tricks.as_strided(y, (4,), (2,))[3] = 7

    assert "input x was overwritten" in judged(prepared, case, changes_x).reason
    assert "hole between the elements of output y" in judged(prepared, case, fills_a_hole).reason


def padded_json(**fields):
    """Of `abs`, beside an input that gives lengths or offsets."""
    document = abs_json((3, 2, 5, 4), **fields)
    lengths = {"uid": 2, "name": "n", "dims": [3], "strides": [1], "data_type": "int32"}
    document["tensors"].append(lengths | {"virtual": False})
    return document


LENGTHS = {"2": {"kind": "values", "values": [5, 0, 2]}}
LIVE = [{"uid": 1, "axis": 2, "lengths": 2}]


def takes_live_abs(x, n, y, short=0):
    for batch, length in enumerate(n):
        rows = slice(max(length - short * (batch == 2), 0))
        y[batch, :, rows] = np.abs(x[batch, :, rows])


@pytest.mark.parametrize("reference", ["auto", "cpu", "gpu"])
def test_only_live_rows_are_judged(prepared, reference):
    def outcome(case, kernel):
        return judged(prepared, case, kernel, reference=reference)

    case = case_with(padded_json(), inputs=LENGTHS, live_rows=LIVE)
    result = outcome(case, takes_live_abs)
    assert (result.outcome, result.not_judged) == ("verified", 8 * 8), result.reason
    assert outcome(case, lambda x, n, y: takes_abs(x, y)).outcome == "verified"
    result = outcome(case, lambda x, n, y: takes_live_abs(x, n, y, short=1))
    assert "8 of 120 elements are wrong" in result.reason and "at [2, 0, 1, 0]" in result.reason
    assert outcome(case_with(padded_json(), inputs=LENGTHS), takes_live_abs).outcome == "wrong"


def test_an_output_with_no_live_row_proves_nothing(prepared):
    case = case_with(padded_json(), inputs={"2": {"kind": "fixed"}}, live_rows=LIVE)
    assert judged(prepared, case, takes_live_abs).outcome == "unverifiable"


def with_golden(case, folder, lengths, n):
    x = np.random.default_rng(0).normal(size=(3, 2, 5, 4)).astype(np.float32)
    y = np.full_like(x, np.nan)
    takes_live_abs(x, lengths, y)
    for uid, array in enumerate((x, y, np.int32(n))):
        array.tofile(folder / f"tensor{uid}.bin")
    return replace(case, golden=find_golden(folder, "", case.graph, None))


def test_golden_data_may_hold_anything_in_dead_rows(prepared, tmp_path):
    case = with_golden(case_with(padded_json(), live_rows=LIVE), tmp_path, [5, 0, 2], [5, 0, 2])
    result = judged(prepared, case, lambda x, n, y: takes_abs(x, y))
    assert (result.outcome, result.references[0]) == ("verified", "golden"), result.reason


def test_live_rows_follow_a_ragged_tensor(prepared, tmp_path):
    document = padded_json()
    document["tensors"][0] |= {"ragged_offset_tensor_uid": 2, "ragged_offset_multiplier": 8}
    document["tensors"][0]["strides"] = [40, 4, 8, 1]
    document["tensors"][2]["dims"] = [4]
    case = case_with(document, live_rows=[{"uid": 1, "like": 0}])
    case = with_golden(case, tmp_path, [5, 0, 2], [0, 5, 5, 7])
    x = np.fromfile(tmp_path / "tensor0.bin", np.float32).reshape(3, 2, 5, 4)
    x.swapaxes(1, 2)[np.arange(5) < np.c_[[5, 0, 2]]].tofile(tmp_path / "tensor0.bin")
    for short, outcome in enumerate(["verified", "wrong"]):

        def kernel(x, n, y, short=short):
            rows = x.swapaxes(1, 2).reshape(-1, 2, 4)
            batches = [rows[start : start + 5].swapaxes(0, 1) for start in n[:-1]]
            takes_live_abs(np.array(batches), np.diff(n), y, short)

        result = judged(prepared, case, kernel)
        assert result.outcome == outcome, result.reason


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        ({"format_version": 1, "live_rows": LIVE}, "live_rows: needs format_version 2"),
        ({"aliases": [{"uid": 1, "of": 0, "byte_offset": 0}]}, r"aliases\[0\]: y is an output"),
        ({"aliases": [{"uid": 2, "of": 0, "byte_offset": 0}]}, "differ in type"),
        ({"aliases": [{"uid": 0, "of": 0, "byte_offset": 0}]}, "is itself a view"),
        ({"aliases": [{"uid": 0, "of": 9, "byte_offset": 0}]}, "no tensor has the uid 9"),
        ({"aliases": [{"uid": 0, "of": 2, "byte_offset": 0, "offset": 0}]}, "offset"),
        ({"start_offsets": [{"uid": 0, "start_offset": 256}]}, "start_offset"),
        ({"start_offsets": [{"uid": 0, "start_offset": 4}]}, "alignment of 16, which 4 breaks"),
        ({"start_offsets": [{"uid": 0, "start_offset": 16}] * 2}, "two entries"),
        ({"live_rows": [{"uid": 0, "axis": 2, "lengths": 2}]}, "x is no dense output"),
        ({"live_rows": [{"uid": 1, "axis": 0, "lengths": 2}]}, "axis must be from 1 to 3"),
        ({"live_rows": [{"uid": 1, "lengths": 2}]}, "axis and lengths, or like alone"),
        ({"live_rows": [{"uid": 1, "axis": 1, "lengths": 0}]}, "no input of int32 or int64"),
        ({"live_rows": [{"uid": 1, "like": 0}]}, "x is not ragged"),
    ],
)
def test_a_rule_that_cannot_hold_is_refused(metadata, words):
    with pytest.raises(FieldError, match=words):
        case_with(padded_json(), **metadata)


def test_a_view_must_fit_in_its_owner():
    with pytest.raises(FieldError, match="b reaches byte 52, but a has 48"):
        case_with(difference_json((4, 1)), aliases=[{"uid": 1, "of": 0, "byte_offset": 16}])
