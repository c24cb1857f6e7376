"""The command that repeats a failure, and what its report leaves open."""

from pathlib import PurePosixPath
from typing import Any

from msgspec import structs

from hipclaim.claims.invocation import VARIABLES, Invocation
from hipclaim.claims.report import ReportHeader
from hipclaim.engine.naming import file_in
from hipclaim.suite.suite import TIERS

_NOT_RECORDED = (
    "This report does not record how its lane was started, so the command may be incomplete. "
    "The engine's name stands in for --engine: replace it if the lane gave a file or a class. "
    "Add any --suite, --ops, --fills, --timeout or variable of the emulator that the lane had."
)
_STAND_IN = (
    "The lane ran on a stand-in runtime. Set ROCM_PATH to what `hipclaim hipcc --print-prefix` "
    "prints, and LD_LIBRARY_PATH to its lib folder."
)


def repeating(run: ReportHeader) -> dict[str, Any]:
    """The script puts a test's name, which comes from the suite, between the command's halves."""
    invocation, doubts = run.invocation or _guessed(run), []
    if not run.invocation:
        doubts.append(_NOT_RECORDED)
    if not run.tier:
        invocation = structs.replace(invocation, tier=TIERS[-1])
        doubts.append(f"The report names no tier, so --tier {TIERS[-1]} stands in.")
    if run.is_stand_in:
        doubts.append(_STAND_IN)
    if outside := _outside_checkout(invocation):
        doubts.append(f"These paths are of the lane's own machine: {', '.join(outside)}.")
    if run.store:
        doubts.append(f"The tuning store must hold what it held then: {run.store}.")
    if (run.commit or "").endswith("-dirty"):
        doubts.append("The lane's checkout had changes that were not committed.")
    halves = invocation.around_test()
    # A terminal acts on a control character as it is pasted, even between quotes.
    if not "".join(halves).isprintable():
        return {"halves": None, "doubts": ["No command: the lane's flags hold control characters."]}
    folder = invocation.folder if run.invocation else None
    return {"halves": halves, "folder": folder, "doubts": doubts}


def _guessed(run: ReportHeader) -> Invocation:
    return Invocation(
        engine=run.engine,
        device=run.kind or None,
        arch=run.arch,
        platform=run.platform if run.kind == "offline" else None,
        config=run.config,
        reference=None if run.reference in ("", "auto") else run.reference,
        seed=run.seed,
        solver=run.solver,
        store=run.store and (run.store.rpartition(" (")[0] or run.store),
        knobs=run.knobs,
        tier=run.tier,
        categories=run.categories,
        environment={name: run.versions[name] for name in VARIABLES if name in run.versions},
    )


def _outside_checkout(given: Invocation) -> list[str]:
    engine = file_in(given.engine)
    suite = None if given.starter else given.suite
    paths = engine and engine[0], suite, given.config, given.store, given.categories
    return [path for path in (*paths, *given.ops) if path and PurePosixPath(path).is_absolute()]
