"""The intrinsics that need no operation of the runtime's."""

from enum import Enum, auto
from functools import cache


class Treatment(Enum):
    DROP = auto()  # It cannot change a result.
    PASS = auto()  # It gives back its first operand.
    KEEP = auto()  # It means the same on the CPU.
    COPY = auto()
    FILL = auto()


# Hints to an optimiser; then hints to the hardware; then what waits for accesses or lanes, or acts
# on caches. Here every access ends at once, and the lanes of a wave are always in step.
_DROPPED = (
    "assume lifetime invariant sideeffect donothing dbg var.annotation experimental.noalias "
    "prefetch amdgcn.s.prefetch amdgcn.sched amdgcn.iglp amdgcn.s.setprio amdgcn.s.nop "
    "amdgcn.s.incperflevel amdgcn.s.decperflevel amdgcn.s.ttracedata "
    "amdgcn.wave.barrier amdgcn.s.waitcnt amdgcn.s.wait amdgcn.s.dcache amdgcn.buffer.wbinvl1 "
    "amdgcn.asyncmark amdgcn.wait.asyncmark"
)
_BY_TREATMENT = {
    Treatment.DROP: _DROPPED,
    Treatment.PASS: "expect annotation ptr.annotation arithmetic.fence launder strip",
    Treatment.KEEP: "abs smax smin umax umin scmp ucmp ctlz cttz ctpop bswap bitreverse fshl fshr "
    "sadd uadd ssub usub smul umul sshl ushl fabs copysign sqrt fma fmuladd floor ceil trunc rint "
    "nearbyint round roundeven lround llround lrint llrint minnum maxnum minimum maximum "
    "minimumnum maximumnum canonicalize ldexp frexp exp exp2 exp10 log log2 log10 sin cos pow powi "
    "is fptosi fptoui vector objectsize",
    Treatment.COPY: "memcpy memmove",
    Treatment.FILL: "memset",
}
_TREATMENTS = {name: how for how, names in _BY_TREATMENT.items() for name in names.split()}

# Of those that are kept, the ones for which a GPU makes a choice that LLVM leaves open: it rounds
# once, as the device libraries count on, and it takes -0 to be less than +0.
_AS_ON_A_GPU = {"fmuladd": "fma", "minnum": "minimumnum", "maxnum": "maximumnum"}

# What takes the place of a call, for those that only read the runtime's state.
STATE = {
    "@llvm.amdgcn.implicitarg.ptr": "bitcast ptr @hipclaim_implicit_arguments to ptr",
    "@llvm.amdgcn.dispatch.ptr": "bitcast ptr @hipclaim_dispatch_packet to ptr",
    "@llvm.amdgcn.wavefrontsize": "load i32, ptr @hipclaim.wave_size",
    **{
        f"@llvm.amdgcn.{name}.id.{axis}": f"load i32, ptr getelementptr ({row}, i64 {at})"
        for name, row in (
            ("workitem", "i32, ptr @hipclaim_thread_index"),
            ("workgroup", "i32, ptr @hipclaim_block_index"),
        )
        for at, axis in enumerate("xyz")
    },
}

# Every shuffle uses these, so prelude.ll has them, where they can be inlined.
IN_PRELUDE = {f"@llvm.amdgcn.mbcnt.{half}": f"@hipclaim.mbcnt_{half}" for half in ("lo", "hi")}


@cache
def treatment_of(callee: str) -> Treatment | None:
    """By the first parts of its name."""
    parts = callee.removeprefix("@llvm.").split(".")
    starts = (".".join(parts[:count]) for count in (1, 2, 3))
    return next((_TREATMENTS[start] for start in starts if start in _TREATMENTS), None)


def kept_name(callee: str) -> str:
    prefix, name, *types = callee.split(".")
    return ".".join([prefix, _AS_ON_A_GPU.get(name, name), *types])
