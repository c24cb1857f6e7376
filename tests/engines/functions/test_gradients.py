"""`hipclaim.backward`: the function for a gradient, from one that supports autograd."""

from functools import cache

import pytest

from hipclaim import Domain, backward, check, define_op
from support.functions import DIMS, scale, verdict

pytestmark = pytest.mark.usefixtures("torch")


def affine(x, w, bias=None, gain=1.0):
    return x * w * gain + (0 if bias is None else bias)


@cache
def gradient_of(formula, **options):
    return define_op("Forward", using="torch", **options)(formula).gradient("Backward")


def affine_kernel(torch, fault=None):
    class Affine(torch.autograd.Function):
        @staticmethod
        def forward(ctx, a, b, c, gain):
            ctx.save_for_backward(a, b)
            ctx.gain, ctx.has_bias = gain, c is not None
            return affine(a, b, c, gain)

        @staticmethod
        def backward(ctx, dy):
            a, b = ctx.saved_tensors
            dw, dbias = dy * a * ctx.gain, dy * (2 if fault == "dbias" else 1)
            dx = dy.mul_(b * ctx.gain) if fault == "in place" else dy * b * ctx.gain
            return dx, None if fault == "no dw" else dw, dbias if ctx.has_bias else None, None

    return Affine.apply


@pytest.mark.parametrize("more", [{}, {"bias": DIMS, "gain": 3.0}])
def test_a_right_backward_pass_is_verified(prepared, torch, more):
    result = verdict(prepared, backward(affine_kernel(torch)), gradient_of(affine), **more)
    assert (result.outcome, result.warnings) == ("verified", ()), result.reason


@pytest.mark.parametrize(
    ("fault", "words"), [("dbias", "dbias:"), ("no dw", "dw:"), ("in place", "input dy")]
)
def test_a_fault_in_any_gradient_shows_that_of_an_optional_input_too(prepared, torch, fault, words):
    result = verdict(
        prepared, backward(affine_kernel(torch, fault)), gradient_of(affine), bias=DIMS
    )
    assert result.outcome == "wrong" and words in result.reason, result.reason


def test_check_takes_it_and_what_it_overwrites_keeps_its_strides(torch):
    def kernel(x, w, bias, gain):
        assert not x.is_contiguous()
        return affine_kernel(torch, "in place")(x, w, bias, gain)

    given = {"x": DIMS, "w": DIMS, "dy": DIMS, "layout": "padded", "device": "cpu"}
    check(backward(kernel, overwrites=["dy", "x"]), gradient_of(affine), bias=None, **given)


def test_a_scalar_loss_gets_a_scalar_and_an_updated_input_a_copy(prepared):
    loss = gradient_of(lambda x: (x * x).sum())
    assert (
        verdict(prepared, backward(lambda x: x.square().sum()), loss, dy=(1,)).outcome == "verified"
    )
    doubled = gradient_of(lambda x: x * 2, outputs="x")
    assert verdict(prepared, backward(lambda x: x.mul_(2)), doubled).outcome == "verified"


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (backward(lambda x, w: (x * w).detach()), "autograd has no record of y"),
        (backward(lambda x, w: (x * w).sum(0)), "y has dims [37], but must have [3, 37]"),
        (backward(lambda x, w, out: None), "must return y"),
        (backward(affine, overwrites="dz"), "Backward has no input dz"),
    ],
)
def test_a_mistake_is_named(prepared, function, words):
    result = verdict(prepared, function, gradient_of(affine))
    assert result.outcome != "verified" and words in result.reason, result.reason


def test_it_is_for_no_other_op(prepared):
    assert "an op of gradient()" in verdict(prepared, backward(affine), scale).reason


@pytest.mark.parametrize(("least", "outcome"), [(1, "verified"), (0, "error")])
def test_a_loss_meets_a_batch_whose_labels_are_all_ignored(prepared, torch, least, outcome):
    loss = torch.nn.functional.cross_entropy
    domains = {"target": Domain.labels(lambda x: x[1])}
    op = define_op("Loss", using="torch", domains=domains)(lambda x, target: loss(x, target))

    def kernel(x, target):
        return loss(x, target, reduction="sum") * (1 / max(least, int((target >= 0).sum())))

    results = (
        verdict(prepared, kernel, op, target=(3,)),
        verdict(prepared, backward(kernel), op.gradient("Backward"), target=(3,), dy=(1,)),
    )
    assert [each.outcome for each in results] == [outcome] * 2, [each.reason for each in results]
