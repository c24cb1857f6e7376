"""Looking at a result's findings."""


def kinds_in(result):
    return [finding.kind for finding in result.findings]


def patterns_in(result):
    return [pattern.kind for finding in result.findings for pattern in finding.patterns]


def assert_finds(result, kind, **fields):
    """Returns the first finding of this kind, which must have these fields."""
    assert kind in kinds_in(result), result.reason
    finding = result.findings[kinds_in(result).index(kind)]
    assert {name: getattr(finding, name) for name in fields} == fields, result.reason
    return finding
