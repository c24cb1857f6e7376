"""The only test of how findings are worded. All others go by their kinds and fields."""

from pathlib import Path

import msgspec
import pytest

from hipclaim.claims.finding_words import worded
from hipclaim.claims.findings import Finding, FindingKind, PatternKind


class Example(msgspec.Struct):
    reason: str
    findings: list[Finding]


TEXT = Path(__file__).with_name("finding_examples.yaml").read_text()
EXAMPLES = msgspec.yaml.decode(TEXT, type=list[Example])


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.findings[-1].kind)
def test_the_words(example):
    assert worded(example.findings) == example.reason


def test_every_kind_and_pattern_has_an_example():
    findings = [finding for example in EXAMPLES for finding in example.findings]
    assert {finding.kind for finding in findings} == set(FindingKind)
    assert {each.kind for finding in findings for each in finding.patterns} == set(PatternKind)
