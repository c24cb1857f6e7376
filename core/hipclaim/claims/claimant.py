"""What tells one lane's claims and results from another's."""

from typing import NamedTuple

from hipclaim.claims.report import ReportHeader
from hipclaim.claims.sidecar import Claim


class Claimant(NamedTuple):
    engine: str
    arch: str
    platform: str

    @classmethod
    def of(cls, source: ReportHeader | Claim) -> "Claimant":
        return cls(source.engine, source.arch, source.platform)

    def __str__(self) -> str:
        return f"{self.engine} on {self.arch} {self.platform}"
