"""The words for findings. Nothing reads them back, so any of them may change."""

import math
import signal
from collections.abc import Iterable, Iterator
from itertools import groupby

from hipclaim.claims.findings import Finding, Pattern, Phase, Setup
from hipclaim.claims.findings import FindingKind as Kind
from hipclaim.suite.metadata import Fill

_POISONS = {"nan": "NaN", "huge": "huge", "huge_negative": "huge negative", "small": "small"}
_PLACEMENTS = {
    "start": "each buffer just after an unmapped page",
    "end": "each buffer just before an unmapped page",
    "aligned": "each buffer aligned no further than it declares",
}
_NAMELESS = {"workspace": "the workspace", "allocation": "a tensor that the function allocated"}
_PATTERNS = {
    "nan": "NaN",
    "nan_computed": "NaN, which the kernel computed: it stays under another poison",
    "nan_unwritten": "NaN, like the poison: unwritten",
    "nan_from_unwritten": "NaN, like the poison: made from memory that nothing wrote",
    "unwritten": "unwritten: they still hold the poison",
    "infinite": "infinite",
    "zero": "zero",
    "narrowed": "right results that were narrowed to {pattern.dtype}",
    "scaled": "all scaled alike, by {pattern.factor:.4g}",
    "rounding": "errors of the size of rounding to a 16-bit type",
    "not_kept": "{some} should have kept their contents, and were overwritten",
    "not_updated": "{some} were not updated: they hold what they held before the call",
    "no_update_wanted": (
        "the op leaves all of it as it was: a formula updates an input by returning its new "
        "value, or by writing into it"
    ),
    "updated_twice": "the update was applied twice",
    "from_updated": "computed from elements that the kernel had already overwritten",
    "only_first": "only the first {axis}",
    "only_last": "only the last {axis}",
    "range": "every element whose {axis} is {pattern.first} to {pattern.last}",
    "tail": "the last {count} in memory",
}
# The kinds whose words are one template, of the finding `f`.
_TEMPLATES = {
    Kind.STALE_WRITE: "a buffer of an earlier call was written",
    Kind.NOT_REPEATABLE: (
        "{f.tensor} differs between runs on the same inputs, within its bound\n"
        "a race, or state kept from an earlier call; if it is the order of atomic sums, "
        "declare deterministic=False"
    ),
    Kind.INVALID_GRAPH_BUILT: "the engine built a plan for an invalid graph: {f.text}",
    Kind.ALL_UNDEFINED: "these inputs leave every element of {f.tensor} undefined",
    Kind.UNSTABLE_FORMULA: (
        "the formula of {f.text} cannot judge most of {f.tensor} on any fill: it gives NaN there, "
        "or integers that do not fit, or its own rounding errors are as large as its results. "
        "Write it in a stable form, cast integers that should wrap, or give its inputs domains"
    ),
    Kind.NO_UPDATE_SHOWS: (
        "leaving {f.tensor} as it was would pass on every fill, so nothing shows that the kernel "
        "updates it. The formula must change it by more than its rounding"
    ),
    Kind.RIGHT_AT_FIRST: (
        "differs between runs: the same inputs gave a right result first, as after a race or a "
        "read of memory that nothing wrote"
    ),
    Kind.MISSING_SCALE: (
        "the errors are tiny: if values cancel in the op, as in a GELU or a log-softmax, "
        "its Bound needs their size, such as scale=lambda x: 1 + abs(x)"
    ),
    Kind.WIDE_INTEGERS: (
        "the formula gets its integers as int64, and would give another result in their own types: "
        "if they should wrap, cast them, as in x.astype(np.uint32)"
    ),
    Kind.SAVED: "saved to {f.text}",
    Kind.NOT_SAVED: "not saved: {f.text}",
    Kind.LEAK: "the worker has run out of {f.text}: the engine leaks, or holds too much at once",
}


def worded(findings: Iterable[Finding]) -> str:
    """A result's `reason`."""
    parts = []
    for solver, group in groupby(findings, lambda finding: finding.solver):
        label = "" if solver is None else f"{solver_words(solver)}: "
        parts.append(label + "\n".join(_lines(group)))
    return "\n".join(parts)


def solver_words(solver: str | None) -> str:
    return f"solver {solver}" if solver else "the engine's own choice"


def call_words(fill: Fill | None, setup: Setup) -> str:
    seeds = f"seed {setup.seed}"
    seeds += "" if setup.lane_seed is None else f", --seed {setup.lane_seed}"
    order = ", threads in reverse order" if setup.reverse else ""
    conditions = f"{_POISONS[setup.poison]} poison, {_PLACEMENTS[setup.placement]}{order}"
    return f"on the {fill} fill ({seeds}), with {conditions}"


def _lines(findings: Iterable[Finding]) -> Iterator[str]:
    """The findings of one call of the plan share a last line, which says what call it was."""
    for (fill, setup), group in groupby(findings, lambda finding: (finding.fill, finding.setup)):
        for finding in group:
            yield _words(finding)
            if finding.detail:
                yield finding.detail
        if setup:
            yield call_words(fill, setup)


def _words(f: Finding) -> str:
    match f.kind:
        case kind if kind in _TEMPLATES:
            return _TEMPLATES[kind].format(f=f)
        case Kind.WRONG_VALUES:
            by = "golden data" if f.judge == "golden" else _reference(f)
            patterns = "; ".join(_pattern(pattern, f) for pattern in f.patterns)
            lines = f"{f.tensor}: {_share(f)} are wrong, by {by}\n{_worst(f, 'got', 'wanted')}"
            return f"{lines}\npattern: {patterns}" if patterns else lines
        case Kind.JUDGES_DISAGREE if f.judge:
            return (
                f"{f.text} and {_reference(f)} disagree on {f.count} elements of {f.tensor}, so "
                f"the engine is not to blame\n{_worst(f, f'{f.text} has', f'{_reference(f)} has')}"
            )
        case Kind.INPUT_OVERWRITTEN:
            return f"input {f.tensor} was overwritten: {_share(f)}, from {list(f.index)}"
        case Kind.NOT_LEFT_UNWRITTEN:
            must = "must stay unwritten, and were written"
            return f"{f.tensor}: {_share(f)} {must}, from {list(f.index)}"
        case Kind.STRAY_WRITE:
            place = _place(f, inside="in a hole between the elements of")
            return f"{f.count} stray bytes were written, the first {place}"
        case Kind.COVERING_NUMERICS:
            declared = ", ".join(f"{name}={value!r}" for name, value in f.numerics.items())
            return f"Numerics({declared}) would cover it, if that is what the kernel does"
        case Kind.WORKER_DIED | Kind.TIME_LIMIT | Kind.NO_PROGRESS:
            ours = ", in hipclaim's own code, so the engine was not judged"
            return f"the worker {_loss(f)} while {f.text}{ours * (f.phase is Phase.HIPCLAIM)}"
        case Kind.WORKER_OUTPUT:
            return "The worker's last output:\n  " + f.text.replace("\n", "\n  ")
        case Kind.PLUGIN_LOG:
            return "The plug-in's log:\n  " + f.text.replace("\n", "\n  ")
    return _error(f)


def _error(f: Finding) -> str:
    words = f"{f.exception}: {f.text} ({f.file}, line {f.line})" if f.exception else f.text
    if f.kind is Kind.DECLINED and f.phase is not Phase.CHECK:
        words = f"declined after check had accepted it: {words}"
    if f.phase is Phase.RELEASE:
        words = f"while releasing the plan: {words}"
    return f"{words}\nthe address is {_place(f, inside='in')}" if f.buffer else words


def _reference(f: Finding) -> str:
    return f"the {str(f.judge).upper()} reference"


def _share(f: Finding) -> str:
    return f"{f.count} of {math.prod(f.dims)} elements"


def _worst(f: Finding, got: str, wanted: str) -> str:
    a, b, bound = (float(value) for value in (f.got, f.wanted, f.bound) if value is not None)
    return f"worst at {list(f.index)}: {got} {a:.9g}, {wanted} {b:.9g}, bound {bound:.3g}"


def _pattern(pattern: Pattern, f: Finding) -> str:
    rank, dim = len(f.dims), pattern.dim or 0
    names = ["image", "channel", *["slice", "row", "column"][5 - rank :]] if 3 <= rank <= 5 else []
    axis = f"{names[dim]} (dim {dim})" if names else f"index of dim {dim}"
    some = pattern.count or "some or all"
    return _PATTERNS[pattern.kind].format(pattern=pattern, axis=axis, count=f.count, some=some)


def _place(f: Finding, inside: str) -> str:
    name = _NAMELESS.get(str(f.buffer), f"{f.buffer} {f.tensor}")
    offset, nbytes = f.offset or 0, f.nbytes or 0
    if not nbytes:
        return "near a null pointer, which the workspace is when the plan asks for none"
    if offset < 0:
        return f"{-offset} bytes before the start of {name}"
    if offset >= nbytes:
        distance = f"{offset - nbytes} bytes" if offset > nbytes else "just"
        return f"{distance} past the end of {name} ({nbytes} bytes)"
    return f"{inside} {name}, at byte {offset}"


def _loss(f: Finding) -> str:
    if f.kind is Kind.NO_PROGRESS:
        return "was stopped before its time limit, since a kernel made no progress"
    if f.kind is Kind.TIME_LIMIT:
        return f"reached the time limit of {f.seconds:g} s"
    if (code := f.exit_code) is None:
        return "was lost"
    if code >= 0:
        return f"exited with status {code}"
    name = {each.value: each.name for each in signal.Signals}.get(-code, f"signal {-code}")
    return f"died of {name}{' (out of memory?)' * (name == 'SIGKILL')}"
