"""Local response normalisation, forward and backward."""

import ctypes

from hipclaim import Declined, Device, Node, Plan, Target, Tensor
from hipclaim_engines.hip.calls import Workspace, plan_of
from hipclaim_engines.hip.elements import check_floats
from hipclaim_engines.hip.launch import Kernels
from hipclaim_engines.hip.spatial import View, view_of

NODE_TYPES = ("LrnFwdAttributes", "LrnBwdAttributes")

# The loops visit a window's padding too.
MAX_WINDOW = 1024
_SAVED_BYTES = 8


def check(node: Node, target: Target) -> None:
    check_floats(node)
    if node.attrs["window_size"] > MAX_WINDOW:
        raise Declined(f"an LRN window of more than {MAX_WINDOW}")
    if node.attrs["k"] <= 0 or node.attrs["alpha"] < 0:
        raise Declined("an LRN scale that need not be positive")


def build(node: Node, device: Device) -> Plan:
    x, dy, size = node.ports["x"], node.ports.get("dy"), node.attrs["window_size"]
    [out] = node.outputs.values()
    kernels = Kernels(device, __file__, WINDOW_SIZE=str(size))
    within_channel = node.attrs["lrn_mode"] == "within_channel"
    problem = _Lrn(
        x=view_of(x),
        dy=view_of(dy) if dy else View(),
        out=view_of(out),
        saved=_packed_like(out),
        k=node.attrs["k"],
        beta=node.attrs["beta"],
        weight=node.attrs["alpha"] / (size * size if within_channel else size),
        within_channel=within_channel,
    )
    if dy is None:
        return plan_of((kernels.over("lrn_forward", x.size), [problem, x, out]))
    return plan_of(
        (kernels.over("lrn_save_terms", x.size), [problem, x, dy, Workspace()]),
        (kernels.over("lrn_backward", x.size), [problem, x, Workspace(), out]),
        workspace_bytes=x.size * _SAVED_BYTES,
    )


class _Lrn(ctypes.Structure):
    _fields_ = (
        *((name, View) for name in ("x", "dy", "out", "saved")),
        *((name, ctypes.c_float) for name in ("k", "beta", "weight")),
        ("within_channel", ctypes.c_bool),
    )


def _packed_like(out: Tensor) -> View:
    """In the order in which threads take the output's elements."""
    _, c, h, w = out.dims
    inner = (1, w * c, c) if view_of(out).channels_last else (h * w, w, 1)
    return view_of(Tensor(out.uid, "saved", out.dims, (c * h * w, *inner), "float"))
