"""The norms as real kernels compute them: emulated in fp32 NumPy, and through PyTorch."""

from dataclasses import dataclass

import numpy as np

from hipclaim.graph.arrays import rounded
from hipclaim.ops._norm import LIKE_X, PARAMETERS

F32 = np.float32


def serial(terms, axis):
    return np.cumsum(terms, axis, dtype=F32).take([-1], axis)


def pairwise(terms, axis):
    return np.expand_dims(np.ascontiguousarray(np.moveaxis(terms, axis, -1)).sum(-1), axis)


def in_fp16(terms, axis):
    return np.cumsum(terms.astype(np.float16), axis, np.float16).take([-1], axis).astype(F32)


def without_the_last(terms, axis):
    return pairwise(np.delete(terms, -1, axis), axis)


def two_pass(x, add):
    mean = add(x, 1) / F32(x.shape[1])
    return mean, add((x - mean) ** 2, 1) / F32(x.shape[1])


def scaled_first(x, add):
    share = F32(1 / x.shape[1])
    mean = add(x * share, 1)
    return mean, add((x - mean) ** 2 * share, 1)


def welford(x, add):
    mean, squares = np.zeros((2, len(x)), F32)
    for count, value in enumerate(x.T, 1):
        step = value - mean
        mean = mean + step * F32(1 / count)
        squares = squares + step * (value - mean)
    return mean[:, None], squares[:, None] / F32(x.shape[1])


def merged_welford(x, add):
    if x.shape[1] <= 4:
        return welford(x, add)
    half = x.shape[1] // 2
    (a, of_a), (b, of_b) = merged_welford(x[:, :half], add), merged_welford(x[:, half:], add)
    share = F32(half / x.shape[1])
    rest = 1 - share
    return a * share + b * rest, of_a * share + of_b * rest + (b - a) ** 2 * share * rest


def one_pass(x, add):
    mean = add(x, 1) / F32(x.shape[1])
    return mean, add(x * x, 1) * F32(1 / x.shape[1]) - mean * mean


@dataclass(frozen=True)
class Kernel:
    add: object = pairwise
    moments: object = two_pass
    folded: bool = False  # y = x*a + b, and gradients from the sums of dy*x and of dy.

    def __call__(self, node, inputs):
        """Each output by port, rounded to its type, from the inputs by uid."""
        known = {p: as_matrix(node, p, inputs[t.uid]).astype(F32) for p, t in node.inputs.items()}
        with np.errstate(all="ignore"):
            results = (self.backward if "dy" in known else self.forward)(node, known)
        return {
            port: rounded(as_tensor(node, port, results[port]).astype(float), tensor.dtype)
            for port, tensor in node.outputs.items()
        }

    def statistics(self, node, known):
        x, mean, variance = known["x"], known.get("mean", F32(0)), known.get("variance")
        if (inverse := known.get("inv_variance", known.get("inv_rms"))) is not None:
            return mean, None, inverse
        if node.op.group == "RMSNorm":
            variance = self.add(x * x, 1) / F32(x.shape[1])
        elif variance is None:
            mean, variance = self.moments(x, self.add)
        return mean, variance, 1 / np.sqrt(variance + known.get("epsilon", F32(1e-5)))

    def forward(self, node, known):
        x, scale, bias = known["x"], known["scale"], known.get("bias", F32(0))
        mean, variance, inverse = self.statistics(node, known)
        y = (x - mean) * inverse * scale + bias
        if self.folded:
            y = x * (inverse * scale) + (bias - mean * scale * inverse)
        results = {"y": y, "mean": mean, "inv_variance": inverse, "inv_rms": inverse}
        if "momentum" in known:
            unbiased = variance * F32(x.shape[1]) / F32(max(x.shape[1] - 1, 1))
            for name, latest in (("mean", mean), ("variance", unbiased)):
                previous = known[f"prev_running_{name}"]
                results[f"next_running_{name}"] = previous + known["momentum"] * (latest - previous)
        return results

    def backward(self, node, known):
        add, x, dy, count = self.add, known["x"], known["dy"], F32(known["x"].shape[1])
        mean, _, inverse = self.statistics(node, known)
        g, axis = dy * known["scale"], int(node.op.group == "Batchnorm")
        level = F32(0) if node.op.group == "RMSNorm" else add(g, 1) / count
        if self.folded:
            slope = (add(g, 1) * mean - add(g * x, 1)) * inverse * inverse * inverse / count
            dx = inverse * g + slope * x - (slope * mean + level * inverse)
            if axis:
                dscale = (add(dy * x, 1) - mean * add(dy, 1)) * inverse
            else:
                dscale = add(dy * (x * inverse - mean * inverse), 0)
        else:
            normal = (x - mean) * inverse
            dx = inverse * (g - level - normal * (add(g * normal, 1) / count))
            dscale = add(dy * normal, axis)
        return {"dx": dx, "dscale": dscale, "dbias": add(dy, axis)}


def as_matrix(node, port, values):
    by_channel = node.op.group == "Batchnorm"
    if port in LIKE_X:
        return (values.swapaxes(0, 1) if by_channel else values).reshape(node.op.matrix(node))
    return values.reshape((1, -1) if port in PARAMETERS and not by_channel else (-1, 1))


def as_tensor(node, port, matrix):
    dims = node.ports[port].dims
    if port in LIKE_X and node.op.group == "Batchnorm":
        return matrix.reshape(dims[1], dims[0], *dims[2:]).swapaxes(0, 1)
    return matrix.reshape(dims)


def by_torch(torch, node, inputs, dtype=None):
    """Batchnorm and Layernorm in PyTorch's own kernels, in `dtype` or else the tensors' types."""
    known = {
        port: torch.tensor(inputs[t.uid]).to(dtype or getattr(torch, t.dtype))
        for port, t in node.inputs.items()
    }
    known = {port: t if port in LIKE_X else t.flatten() for port, t in known.items()}
    epsilon = known["epsilon"].item() if "epsilon" in known else 1e-5
    compute = _batchnorm if node.op.group == "Batchnorm" else _layernorm
    results = compute(torch.ops.aten, node, known, epsilon)
    return {p: results[p].double().numpy().reshape(t.dims) for p, t in node.outputs.items()}


def _batchnorm(aten, node, known, epsilon):
    x, scale, bias = known["x"], known["scale"], known.get("bias")
    if "variance" in known:
        given = known["mean"], known["variance"]
        return {"y": aten.native_batch_norm(x, scale, bias, *given, False, 0, epsilon)[0]}
    running = [known.get(f"prev_running_{name}") for name in ("mean", "variance")]
    momentum = known["momentum"].item() if "momentum" in known else 0
    y, mean, inverse = aten.native_batch_norm(x, scale, bias, *running, True, momentum, epsilon)
    if "dy" not in known:
        ports = ("y", "mean", "inv_variance", "next_running_mean", "next_running_variance")
        return dict(zip(ports, (y, mean, inverse, *running), strict=True))
    saved = known.get("mean", mean), known.get("inv_variance", inverse)
    gradients = aten.native_batch_norm_backward(
        known["dy"], x, scale, None, None, *saved, True, epsilon, [True] * 3
    )
    return dict(zip(("dx", "dscale", "dbias"), gradients, strict=True))


def _layernorm(aten, node, known, epsilon):
    x, scale = known["x"].reshape(node.op.matrix(node)), known["scale"]
    bias = known.get("bias", scale)
    y, mean, inverse = aten.native_layer_norm(x, scale.shape, scale, bias, epsilon)
    if "dy" not in known:
        return {"y": y, "mean": mean, "inv_variance": inverse}
    saved = known.get("mean", mean), known.get("inv_variance", inverse)
    gradients = aten.native_layer_norm_backward(
        known["dy"].reshape(x.shape), x, scale.shape, *saved, scale, bias, [True] * 3
    )
    return dict(zip(("dx", "dscale", "dbias"), gradients, strict=True))
