"""`MIOpenDriver bnorm`, after MIOpen's driver/bn_driver.hpp and src/driver_arguments.cpp."""

from collections.abc import Iterator, Sequence
from math import prod

from hipclaim.authoring.ops import batchnorm
from hipclaim.authoring.ops.composing import Composer
from hipclaim.authoring.problem import Problem
from hipclaim_scripts.workloads.logs.flags import Flag, without_effect
from hipclaim_scripts.workloads.logs.miopen.activ import Activation
from hipclaim_scripts.workloads.logs.miopen.graphs import embedded
from hipclaim_scripts.workloads.logs.miopen.shared import (
    COMMON,
    RUNNING,
    TYPES,
    Driver,
    DriverFlags,
    input_sizes,
    packed_if,
)
from hipclaim_scripts.workloads.logs.tool import Made

_MIXED = "fp32"
_SWITCH = {"0": False, "1": True}
_BLENDS = "a graph cannot blend its result with the output's old values"
FLAGS = {
    **COMMON,
    **RUNNING,
    **input_sizes(batch=32),
    **without_effect(ping_pong_buffers="Q"),
    "forw": Flag("F", "0"),
    "back": Flag("b", "0"),
    "in_d": Flag("D", "0"),
    "layout": Flag("L"),
    "mode": Flag("mM", "0"),  # The logger of ROCm 6.0 to 6.2 prints -M.
    "save": Flag("s", "0"),
    "run": Flag("r", "0"),
    "inverse_variance": Flag("I", "0"),
    "alpha": Flag("A", "1", _BLENDS),
    "beta": Flag("B", "0", _BLENDS),
    "activ_mode": Flag("f", "0"),
    "activ_alpha": Flag("x", "1"),
    "activ_beta": Flag("y", "1"),
    "activ_gamma": Flag("z", "1"),
}


def _drafts(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Made]:
    flags = DriverFlags(words, FLAGS)
    flags.require_whole(is_logged, "back")
    # Older loggers have neither of these flags.
    flags.require_whole(is_logged and "inverse_variance" in flags.given, "layout")
    axes = 3 if flags.integer("in_d") else 2
    x = flags.input_dims(axes)
    if not flags.choice("mode", _SWITCH):  # Each activation is then a channel of its own.
        x = (x[0], prod(x[1:]), *(1,) * axes)
    forward = flags.choice("forw", {"0": None, "1": "training", "2": "inference"})
    back, saved, running, inverse = (
        flags.choice(name, _SWITCH) for name in ("back", "save", "run", "inverse_variance")
    )
    if _is_swapped(flags, words, is_logged):
        saved, running = running, saved
    dtype = TYPES[suffix.removesuffix(_MIXED)]
    mixed = {"scale": dtype, "bias": dtype}
    # Asked for both passes, the driver runs the forward one alone.
    if back and not forward:
        problem = batchnorm.batchnorm_backward(x, saved=saved)
        mixed = {"scale": dtype, "dy": "fp32", "dx": "fp32"}
    elif forward != "inference":
        problem = batchnorm.batchnorm_training(x, saved=saved, running=running)
    elif not running:  # With no estimates, inference takes the batch's own statistics.
        problem = batchnorm.batchnorm_training(x, saved=False)
    elif inverse:
        problem = batchnorm.batchnorm_inference(x)
    else:
        problem = batchnorm.batchnorm_from_variance(x)
    if (activation := Activation.of(flags, dtype, "activ_mode", "activ_")).mode != "identity":
        problem = _fused(problem, activation)
        mixed |= {"bias": dtype}
    own_types = mixed if suffix.endswith(_MIXED) else {}
    draft = problem.stored(f"{dtype} {flags.layout('layout', axes)}", **own_types)
    yield packed_if(is_logged and "layout" not in flags.given, draft)


def _fused(norm: Problem, activation: Activation) -> Problem:
    """The backward pass computes the norm again, for the activation's slope."""
    composer, operand = Composer(), norm.operands["x"]
    if "dy" not in norm.operands:
        composer.keep(activation.forward(embedded(composer, norm, "y")), "y", operand)
    else:
        again = batchnorm.batchnorm_inference(operand.dims)
        if "mean" not in norm.operands:
            again = batchnorm.batchnorm_training(operand.dims, saved=False)
        dy = activation.backward(composer.given("dy", operand), embedded(composer, again, "y"))
        embedded(composer, norm, dy=dy)
    return composer.problem(f"{norm.label}_{activation.word}")


def _is_swapped(flags: DriverFlags, words: Sequence[str], is_logged: bool) -> bool:
    """Up to ROCm 6.2 at least, the logger printed -s for running statistics and -r for saved ones.

    It prints each as 1 or not at all. Lines with --layout come in both forms, and those with -I
    only in the mended one.
    """
    printed = [name for name in ("save", "run") if name in flags.given]
    if len(printed) != 1 or flags.text(printed[0]) != "1":
        return False
    if flags.text("forw") == "2":  # Inference saves nothing.
        return printed == ["save"]
    if flags.text("forw") == "0" and flags.text("back") == "1":  # It has no running statistics.
        return printed == ["run"]
    if not (is_logged or "-M" in words) or "inverse_variance" in flags.given:
        return False
    if "layout" in flags.given:
        raise flags.refusal(
            printed[0],
            "MIOpen has logged this both for saved and for running statistics; write -s 1 -r 0 "
            "for saved ones, or -s 0 -r 1 for running ones",
        )
    return True


DRIVERS = {"bnorm": Driver(FLAGS, (*TYPES, f"fp16{_MIXED}", f"bfp16{_MIXED}"), _drafts)}
