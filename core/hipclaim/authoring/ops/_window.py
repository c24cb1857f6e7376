"""The attributes of a sliding window, and how an id spells them."""

from collections.abc import Iterator, Mapping, Sequence

from hipclaim.authoring.form import Arguments, Dice, Setting, dims, per_axis
from hipclaim.authoring.problem import sizes
from hipclaim.graph.node import Dims
from hipclaim.ops._window import check_lists
from hipclaim.util.errors import HipclaimError

# One value for every spatial dim, or one for each.
Spatial = int | Sequence[int]


def window_attrs(
    x: Dims, pad: Spatial, post: Spatial | None, **positive: Spatial
) -> dict[str, Dims]:
    """The paddings and the other lists, checked so that an output's dims can be worked out."""
    _check_rank(x)
    given = {"pre_padding": pad, "post_padding": pad if post is None else post, **positive}
    attrs = {name: _per_axis(value, len(x) - 2) for name, value in given.items()}
    check_lists(attrs, len(x) - 2, tuple(positive))
    return attrs


def window_words(attrs: Mapping[str, Dims]) -> Iterator[str]:
    """What differs from a unit stride and no padding."""
    pre, post = attrs["pre_padding"], attrs["post_padding"]
    if set(attrs["stride"]) != {1}:
        yield f"s{sizes(attrs['stride'])}"
    if any(pre + post):
        yield f"p{sizes(pre)}" if pre == post else f"p{sizes(pre)}to{sizes(post)}"


def _check_rank(x: Dims) -> None:
    if len(x) < 3:
        raise HipclaimError(f"x needs N, C and spatial dims, not {list(x)}")


def _per_axis(value: Spatial, axes: int) -> Dims:
    return (value,) * axes if isinstance(value, int) else tuple(value)


WINDOW_SETTINGS = {
    "x": Setting(dims, "N, C and the spatial sizes of the forward pass's input", required=True),
    "window": Setting(per_axis, "one size, or one for each spatial dim", required=True),
    "stride": Setting(per_axis, "one, or one for each spatial dim; default 1"),
    "pad": Setting(per_axis, "the same, on both sides; default 0"),
    "post": Setting(per_axis, "the padding on the far side, if it differs"),
}


def draw_window(dice: Dice, *ranks: int) -> Arguments:
    _check_rank(x := dice.dims("x", *ranks))
    window = dice.picks((1, 2, 3, 3, 4, 5), len(x) - 2)
    pad, post = (tuple(dice.pick(range(size)) for size in window) for _ in range(2))
    stride = dice.picks((1, 1, 2, 3), len(window))
    return {"x": x, "window": window, "stride": stride, "pad": pad, "post": dice.pick((None, post))}
