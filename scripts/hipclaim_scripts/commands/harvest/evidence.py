"""Whether one lane's rows prove a claim on one case. In doubt, the case stays unclaimed."""

from functools import lru_cache
from typing import NamedTuple

from hipclaim.claims.report import ReportHeader, Row
from hipclaim.claims.verdict import PASSES, Outcome, is_deep_enough
from hipclaim.ops.registry import HOW_TO_LOAD
from hipclaim.suite.case import DIGEST_VERSION, Case
from hipclaim.suite.config import EngineConfig
from hipclaim.util.printing import counted
from hipclaim_scripts.claims.overrides import laxness
from hipclaim_scripts.claims.reports.listing import Refusal

# Any other outcome is a veto, so that one which is added later errs on the safe side.
_HARMLESS = PASSES | {Outcome.SKIPPED, Outcome.NOT_RUN}


class CurrentCase(NamedTuple):
    """A case as it is now."""

    case: Case
    digest: str
    formula: str | None

    @classmethod
    def of(cls, case: Case) -> "CurrentCase":
        return cls(case, case.digest(), case.formula())

    def is_later_than(self, row: Row) -> bool:
        """Whether the row is known to be of another form."""
        if row.formula and self.formula and row.formula != self.formula:
            return True
        return row.digest != self.digest and (row.digest or "").startswith(f"{DIGEST_VERSION}:")


class RowSource(NamedTuple):
    name: str  # Its path, as messages give it.
    run_id: str
    can_prove: bool
    is_log: bool
    config: EngineConfig  # The suite's, for the lane's target.

    def speaks_of(self, row: Row, digest: str) -> bool:
        """Whether its row is of the case as it is now. A log has no digest, and is trusted."""
        return self.is_log or row.digest == digest


def objection_to(run: ReportHeader) -> str | None:
    """Why this lane can prove no claim, if so."""
    if run.is_stand_in:
        return "the lane ran on a stand-in runtime, which says nothing of a GPU"
    if run.weakened:
        return f"the lane was weakened ({'; '.join(run.weakened)}), though its failures still veto"
    if run.kind == "offline":
        return "an offline lane runs nothing, though its failures and declines still veto"
    return None


def refusal_of(
    form: CurrentCase, rows: list[tuple[Row, RowSource]], min_runs: int
) -> Refusal | None:
    """Why these rows, all of one lane, do not prove a claim on the case; None if they do."""
    case, digest = form.case, form.digest
    if case.metadata.expected_rejection:
        return Refusal("an expected_rejection is never claimed")
    if veto := veto_in(form, rows):
        return veto
    level = case.metadata.enforcement_level  # The suite's, whatever a row says.
    passes = [
        (source.run_id, _shortfall(form, row, source))
        for row, source in rows
        if source.can_prove and source.speaks_of(row, digest) and is_deep_enough(row.outcome, level)
    ]
    runs = {run_id for run_id, shortfall in passes if shortfall is None}
    if len(runs) >= min_runs:
        return None
    if runs:
        return Refusal(f"passed in {counted(len(runs), 'run')}, and --min-runs is {min_runs}")
    if passes:
        return passes[0][1]
    row, source = next(((r, s) for r, s in rows if s.speaks_of(r, digest)), rows[0])
    if row.outcome in (Outcome.SKIPPED, Outcome.NOT_RUN):
        return Refusal(row.outcome.replace("_", " "), row.reason)
    if not source.speaks_of(row, digest):
        changed = "changed since the lane ran: its digest differs"
        return Refusal(changed if row.digest else "the report gives no digest")
    if not source.can_prove:
        return Refusal("only an offline lane took it")
    return Refusal(f"only {row.outcome}, and its enforcement_level is {level}")


def _shortfall(form: CurrentCase, row: Row, source: RowSource) -> Refusal | None:
    """Why a pass is not the check that a claim stands for.

    A report of the first release has no `gap`, `formula` or `used_stored_data`, so each doubt is
    settled from what a row does say, and never from its silence.
    """
    case = form.case
    if source.is_log:  # Upstream's overrides replace its tolerance, so each is always needed.
        return _lax_override(case, row, source)
    if row.gap:
        return next((Refusal(f.text, f.detail) for f in row.findings), Refusal(row.reason))
    by_formula = row.formula != form.formula or {"cpu", "gpu"}.intersection(row.references)
    if by_formula and not all(node.op for node in case.graph.nodes):
        return Refusal(f"its op is not loaded; {HOW_TO_LOAD}")
    if row.formula != form.formula:
        if not row.formula:
            return Refusal("the report has no fingerprint of its op's formula: run the lane again")
        return Refusal("its op's formula has changed since the lane ran")
    if row.outcome is not Outcome.VERIFIED:
        return None
    if case.golden.is_named() and not (row.used_stored_data or "golden" in row.references):
        unsaid = "the report does not show that its stored data was used"
        return Refusal(f"{unsaid}: run `dvc pull`, then the lane again")
    return _lax_override(case, row, source) if row.passed_by_override else None


def _lax_override(case: Case, row: Row, source: RowSource) -> Refusal | None:
    config = source.config.for_test(case.test).for_solver(row.solver)
    if row.outcome is not Outcome.VERIFIED or not any(map(config.override_for, case.graph.outputs)):
        return None
    lax = laxness(case, config)
    return Refusal(f"it rests on an override, and {lax.reason}") if lax and lax.certain else None


def veto_in(form: CurrentCase, rows: list[tuple[Row, RowSource]]) -> Refusal | None:
    for row, source in rows:
        if row.outcome in _HARMLESS and row.known_failure is None:
            continue
        # A failure is set aside only if it is known to be that of another form of the case.
        if form.is_later_than(row):
            continue
        return _vetoed(row.outcome, row.known_failure, row.reason, source.name)
    return None


@lru_cache(maxsize=2**10)  # Thousands of cases are declined for one reason.
def _vetoed(outcome: Outcome, known_failure: str | None, reason: str, source: str) -> Refusal:
    what = outcome if known_failure is None else "known failure"
    why = (known_failure or reason).partition("\n")[0]
    detail = f"{what} in {source}" + (f": {why}" if why else "")
    return Refusal("declined" if what is Outcome.DECLINED else "vetoed by a failure", detail)


def override_remark(digest: str, rows: list[tuple[Row, RowSource]]) -> str:
    judged = [r for r, _ in rows if (r.overrides or r.passed_by_override) and r.digest == digest]
    if not judged:
        return ""
    names = ", ".join(sorted({name for row in judged for name in row.overrides}))
    if any(row.passed_by_override for row in judged):
        return f"rests on an override: {names}".removesuffix(": ")
    return f"judged by an override that it does not need: {names}"
