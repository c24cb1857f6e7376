"""What it means for two cases to fail the same way."""

import re
from dataclasses import dataclass, replace

from hipclaim.claims.findings import Finding, FindingKind, Phase
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import FAILED_IN_USE, Outcome
from hipclaim.graph.graph import Graph

SHRINKABLE = FAILED_IN_USE | {Outcome.QUERY_ERROR}

# Only the engine's own words tell two of these apart. Its numbers follow the case's sizes.
_IN_ENGINES_WORDS = (FindingKind.DECLINED, FindingKind.ENGINE_ERROR)
_NUMBER = re.compile(r"0x[0-9a-f]+|\d+")


@dataclass(frozen=True)
class Symptom:
    """The part of a finding that a smaller case with the same fault would share."""

    outcome: Outcome
    kind: FindingKind
    phase: Phase | None
    tensor: str | None
    kernel: str  # Without its template arguments, which may be sizes.
    raised: tuple[str | None, str | None, int | None]
    exit_code: int | None
    engines_words: str

    @classmethod
    def of(cls, outcome: Outcome, finding: Finding) -> "Symptom":
        return cls(
            outcome,
            finding.kind,
            finding.phase,
            finding.tensor,
            (finding.kernel or "").partition("<")[0],
            (finding.exception, finding.file, finding.line),
            finding.exit_code,
            _NUMBER.sub("#", finding.text) if finding.kind in _IN_ENGINES_WORDS else "",
        )

    def shows_in(self, result: Result, original: Graph) -> bool:
        """A tensor that was virtual may stand in, as the nodes after it have been dropped."""
        virtual = (t.label for t in original.tensors.values() if t.virtual)
        alike = {self, *(replace(self, tensor=label) for label in virtual)}
        return any(Symptom.of(result.outcome, finding) in alike for finding in result.findings)
