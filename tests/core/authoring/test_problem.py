"""From a problem and a storage to a case."""

import pytest

from hipclaim.authoring.ops.convolution import convolution
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.authoring.ops.resample import pooling, pooling_gradient
from hipclaim.authoring.storage import Storage, layout_like
from hipclaim.util.errors import HipclaimError

CONV = convolution("ConvolutionFwd", (4, 3, 7, 5), 4, (3, 2))


def stored(words, dims):
    return Storage().changed(words).tensor(0, "x", dims)


@pytest.mark.parametrize(
    ("words", "strides"),
    [
        ("", (15, 5, 5, 1)),
        ("channels_last", (15, 1, 15, 3)),
        ("padded", (46, 13, 8, 1)),
        ("spread", (30, 10, 10, 2)),
        ("oddunit", (15, 5, 1021, 1)),
    ],
)
def test_stride_patterns(words, strides):
    assert stored(words, (2, 3, 1, 5)).strides == strides


@pytest.mark.parametrize("bits", [23, 24, 31, 32])
@pytest.mark.parametrize("dim", [0, 1, 2])
def test_far_offsets_pass_their_limit_though_each_stride_fits(bits, dim):
    tensor = stored(f"far{bits}dim{dim}", (4, 5, 6, 3))
    assert tensor.nested
    assert max(tensor.strides) < 2**31
    reach = tensor.strides[dim] * (tensor.dims[dim] - 1 if bits > 24 else 1)
    assert 2**bits < reach < 2 ** (bits + 1)


def test_ids_spell_out_what_is_not_usual():
    problem = convolution("ConvolutionBwd", (2, 4, 9, 8), 6, (3, 2), stride=(2, 1), pad=1, groups=2)
    draft = problem.stored("fp16 channels_last unaligned", w="fp32 padded")
    assert draft.id == "2x4x9x8_k6_f3x2_s2x1_p1x1_g2_fp16_nhwc_unaligned_w_fp32_padded"
    assert [tensor["alignment"] for tensor in draft.graph["tensors"]] == [2, 4, 2]
    assert draft.graph["tensors"][2]["dims"] == [2, 6, 5, 9]


def test_int8_inputs_get_their_whole_range_and_sum_into_int32():
    draft = CONV.stored("int8")
    assert [t["data_type"] for t in draft.graph["tensors"]] == ["int8", "int8", "int32"]
    whole = {"kind": "free", "lo": -128, "hi": 127}
    assert draft.metadata == {"inputs": {"0": whole, "1": whole}}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: CONV.stored("paded"), "did you mean 'padded'"),
        (lambda: CONV.stored(z="padded"), "no operand 'z'"),
        (lambda: CONV.stored("far32dim1"), "far32 needs a size of 4 or more in dim 1"),
        (lambda: CONV.with_wrong_dims("y", (4, 4, 5, 4)).stored(), "is valid, but"),
        (lambda: convolution("ConvolutionFwd", (1, 3, 4), 2, 1, groups=2), "no 2 groups"),
        (lambda: convolution("ConvolutionFwd", (1, 4, 4), 3, 1, groups=2).stored(), "no 2 groups"),
        (lambda: convolution("ConvolutionFwd", (1, 4, 4), 3, 1, dilation=0), "at least 1"),
        (lambda: pooling("max", (1, 1, 4, 4), 2, stride=0), "stride: must be at least 1"),
        (lambda: pooling("max", (1, 1, 4, 4), (2, 2, 2)), "window: needs 2 values"),
        (lambda: pooling("max", (1, 1, 4, 4), 5), "reaches over 5"),
        (lambda: pointwise("add", (2, 3), (2,)).stored(), "do not broadcast"),
    ],
)
def test_a_case_that_cannot_be_made_says_why(make, message):
    with pytest.raises(HipclaimError, match=message):
        make()


def test_an_int8_index_is_left_to_a_forward_pass():
    problem = pooling_gradient(pooling("max", (1, 2, 4, 4), 2, index="int8"))
    assert problem.stored().metadata == {}
    assert list(problem.stored("int8").metadata["inputs"]) == ["0"]


@pytest.mark.parametrize(
    ("dims", "strides", "layout"),
    [
        ((2, 3, 4, 5), (70, 1, 16, 3), "channels_last"),
        ((2, 3, 1, 1), (3, 1, 3, 3), "channels_last"),
        ((2, 3, 1, 1), (3, 1, 1, 1), "channels_first"),
        ((2, 3, 4, 5), (180, 5, 45, 1), "bshd"),
        ((4, 5), (1, 9), "transposed"),
        ((2, 3, 4), (1, 2, 6), "channels_first"),
    ],
)
def test_the_layout_of_strides_is_named(dims, strides, layout):
    assert layout_like(dims, strides) == layout
