"""From a selected case to its row: its result, and the verdict on that and its claim."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec import structs

from hipclaim.claims.findings import Finding, FindingKind
from hipclaim.claims.report import Result, Row
from hipclaim.claims.verdict import FAILED_IN_USE, Gap, Outcome, is_deep_enough, judge
from hipclaim.suite.bundle import Entry
from hipclaim.suite.case import Case
from hipclaim.suite.config import KnownFailure
from hipclaim.util.errors import FileError, HipclaimError
from hipclaim.util.limits import MAX_FINDING_CHARACTERS, MAX_REASON_CHARACTERS, MAX_ROW_FINDINGS
from hipclaim.util.printing import storable
from hipclaim_runner.devices import OFFLINE
from hipclaim_runner.lane.claims import Claims, is_partial, weaknesses
from hipclaim_runner.lane.request import LaneRequest
from hipclaim_runner.lane.solvers import run_as_asked
from hipclaim_runner.worker import OUT_OF_TIME, Worker


@dataclass(frozen=True)
class CaseRunner:
    """Runs this process's cases, in one worker."""

    request: LaneRequest
    claims: Claims
    worker: Worker
    deadline: float = math.inf  # By the monotonic clock.
    _loaded: dict[int, tuple[Entry, Case, str]] = field(default_factory=dict, init=False)

    def load_meanwhile(self, entry: Entry) -> None:
        """While the case before it runs, so that the worker need not wait for it."""

        def load() -> None:
            with suppress(Exception):  # It is raised again, in the case's own turn.
                self._loaded[id(entry)] = entry, *self._load(entry)

        self.worker.meanwhile(load)

    def run(self, entry: Entry, *, is_last: bool = False) -> Row:
        """This process's last case answers for the engine's closing too."""
        row = self._run(entry)
        if is_last and (lost := self.worker.close_engine(self.request.timeout)):
            if fails_lane(row):
                return row
            failed = row_of(entry, self.claims, lost, digest=row.digest)
            return structs.replace(failed, formula=row.formula)
        return row

    def _run(self, entry: Entry) -> Row:
        claims, settings = self.claims, self.request.settings
        if time.monotonic() >= self.deadline:
            return row_of(entry, claims, OUT_OF_TIME)
        if problem := claims.problem(entry):
            return row_of(entry, claims, Result.of(Outcome.INVALID, str(problem)))
        try:
            case, digest = self._load(entry)
        except FileError as error:
            return row_of(entry, claims, Result.of(Outcome.INVALID, str(error)))
        try:
            result = run_as_asked(self.worker, case, settings, self.request.timeout, self.deadline)
        except HipclaimError as error:
            result = Result.of(Outcome.NOT_RUN, str(error))
        if places := case.unknown_keys():
            warnings = (f"hipclaim ignores the unknown key {storable(p)}" for p in places)
            result = structs.replace(result, warnings=(*result.warnings, *warnings))
        row = row_of(entry, claims, self._as_evidence(entry, case, result), case, digest)
        known = settings.config.known_failure(entry.test, result.solver)
        if known is None or (result.outcome is Outcome.VERIFIED and self._may_remain(known)):
            return row
        return structs.replace(row, known_failure=known.reason)

    def _load(self, entry: Entry) -> tuple[Case, str]:
        if loaded := self._loaded.pop(id(entry), None):
            return loaded[1:]
        case = entry.load()
        return case, case.digest()

    def _may_remain(self, known: KnownFailure) -> bool:
        """Even though its case passes here. The emulator cannot show that a GPU's is gone."""
        is_gpus = any(not word.startswith("host") for word in known.archs)
        is_emulated = self.claims.identity.emulates is not None
        return (is_emulated and is_gpus) or is_partial(self.request.settings, known)

    def _as_evidence(self, entry: Entry, case: Case, result: Result) -> Result:
        """A weakened lane confirms no claim. Its header is enough to keep it from creating one."""
        identity = self.claims.identity
        if result.gap or identity.kind == OFFLINE or not self.claims.holds(entry):
            return result
        why = weaknesses(identity, self.request.settings)
        if not why or not is_deep_enough(result.outcome, case.metadata.enforcement_level):
            return result
        finding = Finding(FindingKind.NO_EVIDENCE, f"the lane is weakened: {'; '.join(why)}")
        return structs.replace(result, gap=Gap.WEAKENED, findings=(finding,))


def row_of(
    entry: Entry,
    claims: Claims,
    result: Result,
    case: Case | None = None,
    digest: str | None = None,
) -> Row:
    claimed, offline = claims.holds(entry), claims.identity.kind == OFFLINE
    level = case.metadata.enforcement_level if case else "full"
    findings = tuple(map(_fit_to_store, result.findings[:MAX_ROW_FINDINGS]))
    return Row(
        **structs.asdict(structs.replace(result, findings=findings)),
        reason=_cut(result.reason, MAX_REASON_CHARACTERS),
        test=entry.test,
        bundle=storable(entry.bundle.name),
        case=storable(entry.id) if entry.bundle.is_sweep else None,
        digest=digest,
        formula=case.formula() if case else None,
        claimed=claimed,
        verdict=judge(result.outcome, claimed, level, offline=offline, gap=result.gap).verdict,
        enforcement_level=level,
        offline=offline,
        claimed_for=claims.hardware_claiming(entry),
    )


def _fit_to_store(finding: Finding) -> Finding:
    texts = {name: value for name, value in structs.asdict(finding).items() if type(value) is str}
    return structs.replace(
        finding, **{n: _cut(t, MAX_FINDING_CHARACTERS) for n, t in texts.items()}
    )


def _cut(text: str, most: int) -> str:
    text = storable(text)
    return text if len(text) <= most else f"{text[:most]} ..."


def fails_lane(row: Row) -> bool:
    known, level = row.known_failure is not None, row.enforcement_level
    judged = judge(
        row.outcome, row.claimed, level, known_failure=known, offline=row.offline, gap=row.gap
    )
    return judged.fails_lane or belies_hardware_claim(row)


def belies_hardware_claim(row: Row) -> bool:
    """That fails an emulated lane, and is no verdict on the claim."""
    return row.claimed_for is not None and row.outcome in (Outcome.DECLINED, *FAILED_IN_USE)


def outcome_words(row: Row) -> str:
    if belies_hardware_claim(row):
        return f"{row.outcome} (emulated; claimed for {row.claimed_for})"
    return "not checked" if row.gap is Gap.EMULATOR else row.outcome


def fate_of(row: Row) -> str:
    return f"{outcome_words(row)}, {row.verdict}" if row.verdict else outcome_words(row)


def passes_offline(row: Row) -> bool:
    return row.offline and row.outcome in (Outcome.BUILT, Outcome.ACCEPTED)


def fails_as_known(row: Row) -> bool:
    return row.known_failure is not None and row.outcome in FAILED_IN_USE
