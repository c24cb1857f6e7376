"""`MIOpenDriver CBAInfer`, after MIOpen's driver/CBAInferFusion_driver.hpp and src/fusion.cpp."""

from collections.abc import Iterator, Sequence

from hipclaim.authoring.ops.batchnorm import batchnorm_from_variance
from hipclaim.authoring.ops.composing import Composer, Term
from hipclaim.authoring.ops.convolution import convolution
from hipclaim.authoring.problem import Operand, between, scalar, sizes
from hipclaim.ops._norm import kept_dims
from hipclaim_scripts.workloads.logs.flags import Flag, without_effect
from hipclaim_scripts.workloads.logs.miopen import conv
from hipclaim_scripts.workloads.logs.miopen.activ import Activation
from hipclaim_scripts.workloads.logs.miopen.graphs import embedded, label
from hipclaim_scripts.workloads.logs.miopen.shared import (
    COMMON,
    TYPES,
    Driver,
    DriverFlags,
    input_sizes,
)
from hipclaim_scripts.workloads.wanted import Assuming

# Convolution, bias, normalisation and activation, by the number of the fusion.
_STEPS = dict(zip("0123456", ("cbna", "cna", "na", "cn", "cba", "ca", "cb"), strict=True))
_EPSILON = 1e-6
FLAGS = {
    **COMMON,
    **conv.GEOMETRY,
    **input_sizes(batch=32),
    **without_effect(search="s", dot_graph="D"),
    "in_d": Flag("!", "1"),
    "fusion_mode": Flag("FJ", "0"),  # Newer versions have -J.
    "activMode": Flag("m", "3"),
    "bnMode": Flag("M", "0"),
    "alpha": Flag("A", "1"),
    "beta": Flag("B", "0"),
    "gamma": Flag("G", "1"),
}
# Of a batchnorm and its activation, the logger prints the flags of `bnorm`.
_LOGGED_BNORM = [
    [fusion, "-n", "-c", *depth, "-H", "-W", "-m", *inverse]
    for fusion in ("-F", "-J")
    for depth in ([], ["-D"])
    for inverse in ([], ["-I"])
]


def _drafts(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Assuming]:
    dtype, assumed = TYPES[suffix], []
    given = dict(zip(words[::2], words[1::2], strict=False))
    has_form = list(words[::2]) in _LOGGED_BNORM and len(words) % 2 == 0
    is_logged_bnorm = has_form and words[1] == "2" and given["-m"] in ("0", "1")
    if is_logged_bnorm:
        depth = ["--in_d", given["-D"], "--spatial_dim", "3"] if "-D" in given else []
        words = [*words[:6], *depth, "-H", given["-H"], "-W", given["-W"], "--bnMode", given["-m"]]
    flags = DriverFlags(words, FLAGS)
    flags.require_whole(is_logged and not is_logged_bnorm, "group_count")
    steps = flags.choice("fusion_mode", _STEPS)
    is_spatial = flags.is_on("bnMode")
    if is_logged or is_logged_bnorm:
        assumed += ["the activation is a ReLU"] * ("a" in steps)
        assumed += ["epsilon is 1e-6"] * ("n" in steps)
        if "c" in steps and "n" in steps:
            is_spatial = True
            assumed.append("the batchnorm is one for each channel")
        if is_logged_bnorm and suffix == "fp16":  # That is what this logger writes for bf16.
            dtype = "bf16"
        elif is_logged_bnorm or "-F" in words:
            assumed.append("the type is the one named, which some of MIOpen's loggers get wrong")
    axes = flags.choice("spatial_dim", {"2": 2, "3": 3})
    composer, x = Composer(), flags.input_dims(axes)
    term, parts = composer.given("x", Operand(x)), [sizes(x)]
    layouts = {"x": flags.layout("in_layout", axes), "y": flags.layout("out_layout", axes)}
    if "c" in steps:
        geometry = conv.geometry(flags, axes)
        problem = convolution("ConvolutionFwd", x, flags.integer("out_channels"), **geometry)
        term, parts = embedded(composer, problem, "y", x=term), [problem.label]
        layouts["w"] = flags.layout("fil_layout", axes)
    if "b" in steps:
        term += composer.given("conv_bias", Operand(kept_dims(term.dims, (1,))))
        parts.append("bias")
    if "n" in steps:
        term = _normalised(term, is_spatial)
        parts.append("bn" if is_spatial else "bneach")
    if "a" in steps:
        activation = Activation.of(flags, dtype, "activMode")
        term = activation.forward(term)
        parts.append(activation.word)
    composer.keep(term, "y", Operand(term.dims))
    draft = composer.problem(label(*parts)).stored(f"{dtype} {layouts['x']}", **layouts)
    yield Assuming(draft, tuple(assumed))


def _normalised(x: Term, is_spatial: bool) -> Term:
    """The op has a statistic for each channel. One for each activation takes a formula."""
    composer = x.composer
    if is_spatial:
        problem = batchnorm_from_variance(x.dims, epsilon=scalar(_EPSILON))
        return embedded(composer, problem, "y", x=x)
    each = (1, *x.dims[1:])
    mean, scale, bias = (
        composer.given(n, Operand(each, "float")) for n in ("mean", "scale", "bias")
    )
    variance = composer.given("variance", Operand(each, "float", recipe=between(0.25, 4)))
    return (x - mean) * (variance + _EPSILON).apply("rsqrt") * scale + bias


# The logger names a convolution and its activation `CAInfer`.
DRIVERS = dict.fromkeys(("CBAInfer", "CAInfer"), Driver(FLAGS, tuple(TYPES), _drafts))
