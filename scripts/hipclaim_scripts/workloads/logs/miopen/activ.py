"""`MIOpenDriver activ`, after MIOpen's driver/activ_driver.hpp and driver/mloNeuronHost.hpp."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hipclaim.authoring.ops.composing import Composer, Term, scaled
from hipclaim.authoring.problem import Operand, sizes
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.logs.flags import Flag
from hipclaim_scripts.workloads.logs.miopen.graphs import label
from hipclaim_scripts.workloads.logs.miopen.shared import (
    COMMON,
    PASSES,
    RUNNING,
    TYPES,
    Driver,
    DriverFlags,
    input_sizes,
    packed_if,
)
from hipclaim_scripts.workloads.logs.tool import Made
from hipclaim_scripts.workloads.wanted import Refused

# In the order of `miopenActivationMode_t`, each with the parameters that it reads.
_MODES = {
    "identity": (),
    "sigmoid": (),
    "tanh": ("alpha", "beta"),
    "relu": (),
    "softplus": (),
    "abs": (),
    "power": ("alpha", "beta", "gamma"),
    "clipped": ("alpha",),
    "leaky": ("alpha",),
    "elu": ("alpha",),
    "clamp": ("alpha", "beta"),
}
FLAGS = {
    **COMMON,
    **RUNNING,
    **input_sizes(batch=100),
    "forw": Flag("F", "0"),
    "mode": Flag("m", "3"),
    "alpha": Flag("A", "1"),
    "beta": Flag("B", "1"),
    "gamma": Flag("G", "1"),
}


class Activation(NamedTuple):
    mode: str
    alpha: float
    beta: float
    gamma: float
    least_base: float  # Up to this, a power is 0.

    @classmethod
    def of(cls, flags: DriverFlags, dtype: str, mode: str, prefix: str = "") -> "Activation":
        name = flags.choice(mode, {str(number): name for number, name in enumerate(_MODES)})
        alpha, beta, gamma = (flags.number(prefix + one) for one in ("alpha", "beta", "gamma"))
        return cls(name, alpha, beta, gamma, 1e-4 if dtype == "fp16" else 1e-6)

    @property
    def word(self) -> str:
        return label(self.mode, **{name: getattr(self, name) for name in _MODES[self.mode]})

    def forward(self, x: Term) -> Term:
        if self.mode == "identity":
            return x
        if self.mode == "abs":
            return x.apply("abs")
        if self.mode == "tanh":
            return scaled(scaled(x, self.alpha).apply("tanh_fwd"), self.beta)
        if self.mode == "power":
            base = scaled(x, self.beta) + self.alpha
            power = scaled(base.apply("max_op", self.least_base).apply("log"), self.gamma).apply(
                "exp"
            )
            return (base > self.least_base).choose(power, 0)
        name, attrs = self._pointwise()
        return x.apply(f"{name}_fwd", **attrs)

    def backward(self, dy: Term, x: Term) -> Term:
        if self.mode == "identity":
            return dy
        if self.mode == "abs":
            return (x > 0).choose(dy, -dy)
        if self.mode == "tanh":
            return scaled(dy.apply("tanh_bwd", scaled(x, self.alpha)), self.alpha * self.beta)
        if self.mode == "power":
            raise HipclaimError("MIOpen's backward pass of a power ignores dy, so is no gradient")
        name, attrs = self._pointwise()
        return dy.apply(f"{name}_bwd", x, **attrs)

    def _pointwise(self) -> tuple[str, dict[str, float]]:
        lo, hi = (0, self.alpha) if self.mode == "clipped" else (self.alpha, self.beta)
        if self.mode in ("clipped", "clamp") and lo > hi:
            raise HipclaimError("its activation's upper limit is below the lower one")
        modes: dict[str, tuple[str, dict[str, float]]] = {
            "clipped": ("relu", {"relu_upper_clip": hi}),
            "clamp": ("relu", {"relu_lower_clip": lo, "relu_upper_clip": hi}),
            "leaky": ("relu", {"relu_lower_clip_slope": self.alpha}),
            "elu": ("elu", {"elu_alpha": self.alpha}),
        }
        return modes.get(self.mode, (self.mode, {}))


def _drafts(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Made]:
    flags = DriverFlags(words, FLAGS)
    flags.require_whole(is_logged, "gamma")
    activation, operand = (
        Activation.of(flags, TYPES[suffix], "mode"),
        Operand(flags.input_dims(axes=2)),
    )
    for name, runs in zip(("y", "dx"), flags.choice("forw", PASSES), strict=True):
        if not runs:
            continue
        composer = Composer()
        dy, x = composer.given("dy", operand), composer.given("x", operand)
        try:
            result = activation.forward(x) if name == "y" else activation.backward(dy, x)
        except HipclaimError as error:
            yield Refused(str(error))
            continue
        composer.keep(result, name, operand)
        direction = "fwd" if name == "y" else "bwd"
        problem = composer.problem(label(activation.word, direction, sizes(operand.dims)))
        yield packed_if(is_logged, problem.stored(TYPES[suffix]))


DRIVERS = {"activ": Driver(FLAGS, tuple(TYPES), _drafts)}
