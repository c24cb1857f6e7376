"""Where a formula leaves its answer open: either side of a step, or any of some equal keys."""

import numpy as np
import pytest

from support.formulas import graph_for, judged, on_every_fill
from support.imitated_kernels import ROWS, F, softmax, through
from support.references import FLOATS


def test_a_clamp_that_all_noise_reaches_is_no_step():
    """The largest of many noisy thresholds is always too high, so each run gives 0."""

    def sparsemax(x):
        ranks = np.arange(1, x.shape[-1] + 1).astype(x.dtype)
        ordered = np.take_along_axis(x, np.argsort(-x, -1), -1)
        return np.maximum(x - ((np.cumsum(ordered, -1) - 1) / ranks).max(-1, keepdims=True), 0)

    known = judged(graph_for(sparsemax, {"x": (5, 1000)}), "same-sign")
    assert known.share(sparsemax) <= 1
    assert known.share(lambda x: sparsemax(x * F(1.1))) > 1


def test_a_jump_from_a_kink_is_not_scaled_as_a_rounding_is():
    """In 16 bits a kernel finds 0.1 * x on either side of its equal, and the reference on it."""

    def formula(x):
        return np.sign((x * 0.1).astype(np.float16) - x * 0.1) + 4 * x

    known = judged(graph_for(formula, ROWS))
    assert known.share(lambda x: np.sign(through(x * F(0.1)) - x * F(0.1)) + 4 * x) <= 1
    assert known.share(lambda x: 2 + 4 * x) > 1


def test_either_side_of_a_step_is_right_but_not_what_lies_between():
    def quantised(x):
        return np.round(x / F(0.1)) * F(0.1)

    known = judged(graph_for(lambda x: np.round(x / 0.1) * 0.1, ROWS, "bfloat16", {"y": "float"}))
    assert known.share(quantised) <= 1
    assert known.share(lambda x: np.floor(x * 10 + F(0.5)) / 10) <= 1
    assert known.share(lambda x: np.ceil(x * 10 - F(0.5)) / 10) <= 1
    assert known.share(lambda x: np.where(abs(x) == 0.25, x, quantised(x))) > 1
    assert known.share(lambda x: np.floor(x * 10 + F(0.49)) / 10) > 1


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("out", "largest"), [("int8", 127), ("fp8_e4m3", 448)])
def test_quantising(dtype, out, largest):
    def formula(x):
        scale = np.maximum(abs(x).max(-1, keepdims=True), 1e-12) / largest
        return np.round(x / scale) if out == "int8" else (x / scale).astype(out)

    def kernel(x, error=1):
        found = x * (F(largest * error) / np.maximum(abs(x).max(-1, keepdims=True), F(1e-12)))
        return np.round(found) if out == "int8" else found

    pytest.importorskip("ml_dtypes")
    out = out if out == "int8" else "float8_e4m3fn"
    fills = on_every_fill(graph_for(formula, ROWS, dtype, {"y": out}))
    assert all(known.share(kernel) <= 1 for known in fills.values())
    assert fills["own"].share(lambda x: kernel(x, 0.999)) > 1


def last_best(x):
    return x.shape[1] - 1 - x[:, ::-1].argmax(-1)


@pytest.mark.parametrize("formula", [lambda x: x.argmax(-1), lambda x: softmax(x / 256).argmax(-1)])
def test_any_of_many_equal_keys_is_right_and_no_other(formula):
    fills = on_every_fill(graph_for(formula, {"x": (6, 4099)}, "bfloat16", {"y": "int32"}))
    for known in fills.values():
        assert known.share(last_best) <= 1 and known.share(lambda x: x.argmax(-1)) <= 1
    for wrong in (lambda x: x[:, :2000].argmax(-1) + 1, lambda x: 0 * last_best(x) + 4099):
        assert fills["own"].share(wrong) > 1
    assert fills["own"].share(lambda x: np.where(x == x.max(), -1, x).argmax(-1)) > 1


def top(x, kind=None):
    chosen = np.argsort(-x, kind=kind)[:, :4]
    return np.take_along_axis(x, chosen, -1), chosen


def test_the_indices_of_a_top_few_may_swap_equal_keys_but_not_repeat_one():
    def backwards(x):
        values, chosen = top(x[:, ::-1], "stable")
        return values, x.shape[1] - 1 - chosen

    def repeated(x):
        values, chosen = top(x)
        return values, chosen[:, [0, 0, 2, 3]]

    types = {"y1": "int32"}
    known = judged(graph_for(lambda x: top(x), ROWS, types=types), "integers")
    assert known.share(backwards) <= 1 < known.share(repeated)
    stable = judged(graph_for(lambda x: top(x, "stable"), ROWS, types=types), "integers")
    assert stable.share(lambda x: top(x, "stable")) <= 1 < stable.share(backwards)


def test_the_argmax_of_a_mask_is_its_first_place():
    def first(x):
        return (x > 0.5).argmax(-1)

    known = judged(graph_for(first, ROWS, types={"y": "int32"}))
    assert known.share(first) <= 1 < known.share(lambda x: last_best(x > 0.5))


def test_a_scale_that_is_a_power_of_two_may_not_be_the_next_one():
    def scale(x):
        return np.exp2(np.floor(np.log2(abs(x).max(-1))))

    known = judged(graph_for(scale, ROWS, types={"y": "fp8_e8m0"}))
    assert known.share(scale) <= 1 < min(known.share(lambda x, f=f: f * scale(x)) for f in (0.5, 2))


def test_keys_that_underflow_in_fp32_tie():
    def runners_up(x):
        return top(softmax(x), "stable")[1]

    known = judged(graph_for(runners_up, {"x": (24, 5)}, types={"y": "int32"}), "extreme")
    assert known.share(runners_up) <= 1


def test_what_a_tie_selects_is_open_too():
    def pick(x, w, best=lambda x: x.argmax(-1)):
        return w[np.arange(len(x)), best(x)]

    dims = dict.fromkeys("xw", (400, 100))
    for fill, known in on_every_fill(graph_for(pick, dims, "bfloat16")).items():
        assert known.share(lambda x, w: pick(x, w, last_best)) <= 1, fill
    own = judged(graph_for(pick, dims, "bfloat16"))
    assert np.isfinite(own.bound).mean() > 0.9
    assert own.share(lambda x, w: (pick(x, w) + pick(x, w, last_best)) / 2) > 1


@pytest.mark.parametrize("width", [5, 37, 300])
@pytest.mark.parametrize("best", [lambda x: x.argmax(-1)[:, None], lambda x: top(x)[1]])
def test_any_equal_key_may_be_the_one_that_a_dense_output_marks(width, best):
    def marked(x, order=slice(None)):
        out = np.zeros(x.shape)
        np.put_along_axis(out, np.arange(width)[order][best(x[:, order])], 1, -1)
        return out

    graph, random = graph_for(lambda x: marked(x), {"x": (8, width)}), np.random.default_rng(0)
    for known in (judged(graph, fill) for fill in ("integers", "constant")):
        for _ in range(20):
            assert known.share(lambda x: marked(x, random.permutation(width))) <= 1
    assert judged(graph).share(lambda x: marked(-x)) > 1
