"""The intrinsics that need no operation of the runtime's."""

from enum import Enum, auto


class Treatment(Enum):
    DROP = auto()  # A hint to the optimiser.
    KEEP = auto()  # It means the same on the CPU.
    COPY = auto()
    FILL = auto()


_BY_TREATMENT = {
    Treatment.DROP: "assume fake lifetime invariant sideeffect donothing prefetch dbg "
    "experimental.noalias",
    Treatment.KEEP: "abs smax smin umax umin scmp ucmp ctlz cttz ctpop bswap bitreverse fshl fshr "
    "sadd uadd ssub usub smul umul sshl ushl fabs copysign sqrt fma floor ceil trunc rint "
    "nearbyint round roundeven lround llround lrint llrint minnum maxnum minimum maximum "
    "minimumnum maximumnum canonicalize ldexp frexp exp exp2 exp10 log log2 log10 sin cos pow "
    "powi is fptosi fptoui vector expect objectsize ptrmask",
    Treatment.COPY: "memcpy memmove",
    Treatment.FILL: "memset",
}
_TREATMENTS = {name: how for how, names in _BY_TREATMENT.items() for name in names.split()}

# What takes the place of a call, for those that only read the runtime's state.
STATE = {
    "@llvm.amdgcn.implicitarg.ptr": "bitcast ptr @hipclaim_implicit_arguments to ptr",
    "@llvm.amdgcn.dispatch.ptr": "bitcast ptr @hipclaim_dispatch_packet to ptr",
    **{
        f"@llvm.amdgcn.{name}.id.{axis}": (
            f"load i32, ptr getelementptr (i32, ptr {index}, i64 {at})"
        )
        for name, index in (
            ("workitem", "@hipclaim_thread_index"),
            ("workgroup", "@hipclaim_block_index"),
        )
        for at, axis in enumerate("xyz")
    },
}


def treatment_of(callee: str) -> Treatment | None:
    parts = callee.removeprefix("@llvm.").split(".")
    return _TREATMENTS.get(parts[0]) or _TREATMENTS.get(".".join(parts[:2]))
