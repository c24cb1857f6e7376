"""Recorded norms, softmax and attention become cases that compute what PyTorch did."""

from functools import partial

import pytest

from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import Call, Tensor, Tensors
from hipclaim_scripts.workloads.traces.counting import converters
from hipclaim_scripts.workloads.wanted import Unconverted
from support.traced_calls import assert_computes, assert_is_the_call, recorded

GRADIENTS = ("dx", "dscale", "dbias")


@pytest.fixture(params=["cpu", "cuda"])
def new(request, torch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU: PyTorch has none")
    torch.manual_seed(0)
    return partial(torch.randn, device=request.param)


def image(torch, new, is_channels_last):
    x = new(2, 6, 3, 5)
    return x.to(memory_format=torch.channels_last) if is_channels_last else x


@pytest.mark.parametrize("is_channels_last", [False, True])
@pytest.mark.parametrize("is_training", [False, True])
@pytest.mark.parametrize("is_affine", [False, True])
def test_batch_norm(torch, new, is_channels_last, is_training, is_affine):
    x, dy = (image(torch, new, is_channels_last) for _ in range(2))
    scale, bias = (new(6).requires_grad_() if is_affine else None for _ in range(2))
    mean, variance, saved = new(6), new(6).abs() + 0.5, []
    prefix = "prev_running_" * is_training
    inputs = {"x": x.requires_grad_(), "scale": scale, "bias": bias}
    inputs |= {f"{prefix}mean": mean, f"{prefix}variance": variance}

    def forward(**given):
        saved.extend(torch._batch_norm_impl_index(*given.values(), is_training, 0.3, 0.01, True))
        return (*saved[:3], mean, variance)

    statistics = ("mean", "inv_variance", "next_running_mean", "next_running_variance")
    assert_is_the_call(torch, forward, inputs, ("y", *statistics * is_training))
    inputs |= {"dy": dy, "variance": variance}
    inputs |= {"mean": saved[1], "inv_variance": saved[2]} if is_training else {}
    leaves = (x, scale, bias) if is_affine else (x,)
    backward = partial(torch.autograd.grad, saved[0], leaves, dy)
    activities = torch.profiler.supported_activities()  # Its kernels tell a GPU's layout.
    assert_is_the_call(torch, lambda **_: backward(), inputs, GRADIENTS, activities=activities)


@pytest.mark.parametrize(("dims", "count"), [((2, 3, 8), 1), ((2, 1, 3, 8), 2), ((8,), 1)])
@pytest.mark.parametrize("norm", ["layer", "plain layer", "rms"])
def test_layer_and_rms_norm(torch, new, dims, count, norm):
    x, dy, shape = new(dims[::-1]).permute(*reversed(range(len(dims)))), new(dims), dims[-count:]
    scale, bias = (None, None) if norm == "plain layer" else (new(shape), new(shape))
    inputs, aten = {"x": x, "scale": scale, "bias": bias}, torch.ops.aten
    if norm == "rms":
        inputs["x"] = x = x.contiguous() * 1e-3  # So that the default epsilon shows.
        forward, names = partial(aten._fused_rms_norm, x, shape, scale, None), ("inv_rms",)
        backward, rest = aten._fused_rms_norm_backward, (scale, [True] * 2)
    else:
        forward = partial(aten.native_layer_norm, x, shape, scale, bias, 0.01)
        names, mask = ("mean", "inv_variance"), [True, *[scale is not None] * 2]
        backward, rest = aten.native_layer_norm_backward, (scale, bias, mask)
    assert_is_the_call(torch, lambda **_: forward(), inputs, ("y", *names))
    if norm != "rms" or x.is_cuda:  # The CPU has no kernel for that gradient.
        saved = forward()[1:]
        inputs |= {"dy": dy, **dict(zip(names, saved, strict=True))}
        wanted = GRADIENTS[: 1 if scale is None else 3]
        assert_is_the_call(torch, lambda **_: backward(dy, x, shape, *saved, *rest), inputs, wanted)


@pytest.mark.parametrize("is_channels_last", [False, True])
def test_group_norm(torch, new, is_channels_last):
    is_channels_last &= not new(1).is_cuda  # There `group_norm` makes it contiguous first.
    x, dy = (image(torch, new, is_channels_last) for _ in range(2))
    inputs = {"x": x, "scale": new(6), "bias": new(6)}
    forward = partial(torch.native_group_norm, *inputs.values(), 2, 6, 15, 3, 0.01)
    assert_is_the_call(torch, lambda **_: forward(), inputs, ("y", "mean", "inv_variance"))
    _, mean, inverse = forward()
    inputs = {"dy": dy, "x": x, "mean": mean, "inv_variance": inverse, "scale": inputs["scale"]}
    backward = partial(torch.ops.aten.native_group_norm_backward, *inputs.values(), 2, 6, 15, 3)
    assert_is_the_call(torch, lambda **_: backward([True] * 3), inputs, GRADIENTS)


@pytest.mark.parametrize("dim", [0, 1, -1])
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "_safe_softmax"])
def test_softmax(torch, new, name, dim):
    x, dy = new(5, 4, 3).transpose(0, 2).requires_grad_(), new(3, 4, 5)
    forward = partial(getattr(torch, name), x, dim)
    assert_is_the_call(torch, lambda x: forward(), {"x": x})
    y = forward()
    assert_is_the_call(torch, lambda y, dy: torch.autograd.grad(y, x, dy), {"y": y, "dy": dy})


@pytest.mark.parametrize(("kind", "dims"), [(0, (5, 5)), (1, (2, 5)), (2, (2, 4, 5, 5))])
def test_masked_softmax(torch, new, kind, dims):
    inputs = {"x": new(2, 4, 5, 5), "mask": new(dims) > 0}
    inputs["mask"][..., 0] = False
    assert_is_the_call(torch, lambda x, mask: torch._masked_softmax(x, mask, 3, kind), inputs)


CAUSAL, GROUPED = {"is_causal": True}, {"enable_gqa": True, "scale": 0.3}
ATTENTION = [
    ("cpu", "FLASH", 9, {}),
    ("cpu", "FLASH", 7, CAUSAL | GROUPED),
    ("cpu", "FLASH", 9, CAUSAL),
    ("cpu", "FLASH", 16, {"attn_mask": (1, 4, 7, 16)}),
    ("cuda", "FLASH", 9, {}),
    ("cuda", "FLASH", 7, CAUSAL | GROUPED),
    ("cuda", "EFFICIENT", 9, CAUSAL),
    ("cuda", "EFFICIENT", 16, {"attn_mask": (2, 1, 7, 16), "scale": 0.3}),
    ("cuda", "CUDNN", 9, CAUSAL | GROUPED),
    ("cuda", "CUDNN", 16, {"attn_mask": (2, 1, 7, 16)}),
]


@pytest.mark.parametrize("heads_are_inside", [False, True])
@pytest.mark.parametrize(("new", "kernel", "keys", "options"), ATTENTION, indirect=["new"])
def test_attention(torch, new, kernel, keys, options, heads_are_inside):
    from torch.nn.attention import SDPBackend, sdpa_kernel

    new = partial(new, dtype=torch.half if new(1).is_cuda else torch.float)

    def tensor(heads, rows):
        x = new(2, rows, heads, 16).transpose(1, 2) if heads_are_inside else new(2, heads, rows, 16)
        return x.requires_grad_()

    shared = 2 if "enable_gqa" in options else 4
    inputs = {"q": tensor(4, 7), "k": tensor(shared, keys), "v": tensor(shared, keys)}
    leaves, do = tuple(inputs.values()), tensor(4, 7).detach()
    masks = {"attn_mask": new(options["attn_mask"])} if "attn_mask" in options else {}
    with sdpa_kernel(getattr(SDPBackend, f"{kernel}_ATTENTION")):
        call = partial(torch.nn.functional.scaled_dot_product_attention, *leaves, **options | masks)
        o, [wanted] = recorded(call)
    stats = next(getattr(o.grad_fn, n) for n in dir(o.grad_fn) if n.startswith("_saved_log"))
    assert_computes(wanted, inputs | masks, {"o": o, "stats": stats})
    inputs |= {"o": o, "do": do, "stats": stats, **masks}
    assert_is_the_call(
        torch, lambda **_: torch.autograd.grad(o, leaves, do), inputs, ("dq", "dk", "dv")
    )


def test_the_fast_path_splits_its_heads(torch, new):
    qkv, bias = new(2, 5, 48), new(48)
    inputs = {f"{name}_in": part for name, part in zip("qkv", qkv.chunk(3, -1), strict=True)}
    inputs |= {f"{name}_bias": part for name, part in zip("qkv", bias.chunk(3), strict=True)}
    call = partial(torch._transform_bias_rescale_qkv, qkv, bias, 2)
    assert_is_the_call(torch, lambda **_: call(), inputs, "qkv")


@pytest.mark.parametrize("dim", [0, 1])
def test_glu(torch, new, dim):
    whole, aten = new(6, 4).t(), torch.ops.aten
    inputs = dict(zip(("x", "gate"), whole.chunk(2, dim), strict=True))
    assert_is_the_call(torch, lambda **_: aten.glu(whole, dim), inputs)
    inputs["dy"] = dy = new(inputs["x"].shape)
    backward = partial(aten.glu_backward, dy, whole, dim)
    assert_is_the_call(torch, lambda **_: backward().chunk(2, dim), inputs, ("dx", "dgate"))


def test_prelus_gradients(torch, new):
    inputs = {"dy": new(2, 3, 4), "x": new(4, 3, 2).transpose(0, 2), "slope": new(1, 3, 1)}
    backward = partial(torch.ops.aten._prelu_kernel_backward, *inputs.values())
    assert_is_the_call(torch, lambda **_: backward(), inputs, ("dx", "dslope"))


@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_a_gpus_kernel_tells_which_gelu_it_is(torch, new, approximate):
    inputs, aten = {"dy": new(50), "x": 2 * new(50)}, torch.ops.aten
    forward = partial(aten.gelu, inputs["x"], approximate=approximate)
    if inputs["x"].is_cuda:
        check = partial(assert_is_the_call, torch, activities=torch.profiler.supported_activities())
        check(lambda **_: forward(), inputs)
        check(lambda dy, x: aten.gelu_backward(dy, x, approximate=approximate), inputs)
    else:
        [wanted] = recorded(forward)[1]
        assert "GELU is the exact one" in wanted.assumed[0]


def converted(name, *args, kernels=()):
    return list(converters()[f"aten::{name}"](Call(f"aten::{name}", args, kernels=kernels)))


def test_the_vendors_batch_norms_are_the_native_one():
    x, channel = Tensor((2, 4, 3, 3), (36, 1, 12, 4), "c10::Half"), Tensor((4,), (1,), "float")
    forward, saved = (x, *[channel] * 4, True, 0.1, 1e-5), [channel] * 5
    backward = converted("native_batch_norm_backward", x, x, *saved, True, 1e-5, (True,) * 3)
    for vendor in ("cudnn", "miopen"):
        assert converted(f"{vendor}_batch_norm", *forward) == converted(
            "native_batch_norm", *forward
        )
        assert converted(f"{vendor}_batch_norm_backward", x, x, *saved, 1e-5) == backward


def test_a_gpus_flash_kernel_has_its_own_diagonal_and_keeps_its_dropout():
    q, k = (Tensor((1, 2, rows, 8), (16 * rows, 8, 16, 1), "c10::Half") for rows in (3, 5))
    [case] = converted("_scaled_dot_product_flash_attention", q, k, k, 0.1, True, False, None)
    attrs = case.draft.graph["nodes"][0]["attributes"]
    assert (attrs["causal_mask_bottom_right"], attrs["dropout_probability"]) == (True, 0.1)


def test_a_list_has_the_type_of_its_kernel_and_a_case_for_each_shape():
    tensors = Tensors(((2, 3), (4,), (4,)), ((3, 1), (1,), (1,)))
    kernel = "void multi_tensor_apply_kernel<Lists<2>, TernaryOpScalarFunctor<c10::BFloat16, 2>>"
    cases = converted("_foreach_lerp_", tensors, tensors, 0.1, kernels=(kernel,))
    ones = (Tensor((2, 3), (3, 1), "c10::BFloat16"), Tensor((4,), (1,), "c10::BFloat16"))
    assert cases == [case for x in ones for case in converted("lerp_", x, x, 0.1)]


def test_a_list_of_unknown_type_is_refused_though_it_calls_another_op():
    arguments = (Tensors(((4,),), ((1,),)), 2, None)
    call = Call("aten::_foreach_norm", arguments, inner=(Call("aten::zeros"),))
    with pytest.raises(HipclaimError, match="GPU's activity"):
        list(converters()[call.name](call))


def test_a_training_step_of_a_transformer_has_a_case_for_all_but_lookups(torch):
    layer = torch.nn.TransformerEncoderLayer(16, 2, 32, 0.0, "gelu", batch_first=True)
    optimizer, x = torch.optim.AdamW(layer.parameters(), foreach=True), torch.randn(2, 5, 16)

    def step():
        layer(x).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(layer.parameters(), 1.0)
        optimizer.step()
        with torch.no_grad():
            layer.eval()(x)

    _, found = recorded(step)
    assert {each.name for each in found if isinstance(each, Unconverted)} <= {"aten::cat"}
