"""The changes as Markdown for a pull request. However many they are, it stays short."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec import structs

from hipclaim.claims.claimant import Claimant
from hipclaim.suite.config import ConfigEntry
from hipclaim.util.printing import counted, first_few
from hipclaim_scripts.claims.markdown import literal
from hipclaim_scripts.commands.diff.changes import Changes
from hipclaim_scripts.commands.diff.sides import Cases, NotCompared
from hipclaim_scripts.commands.diff.traits import in_common

_MAX_ITEMS = 8  # In a section.
_MAX_NAMES = 3  # In a list within an item.
_MAX_CHARACTERS = 200  # Of one name or message.

# How many changes an item stands for, and its text.
_Item = tuple[int, str]


def summary(changes: Changes, ref: str, commit: str) -> Iterator[str]:
    since = _text(commit[:10]) if commit.startswith(ref) else f"{_text(ref)} ({commit[:10]})"
    yield from (f"### Claims since {since}", "", _headline(changes))
    if not changes.existed:
        yield from ("", "This folder held no suite at that revision.")
    sections = {
        "Not compared": _doubt_items(changes.doubts),
        "Claims lost": _claim_items(changes.lost, "lost"),
        "Claims lost, as no lane checks them now": [
            (count, f"{text}. Why: {_code(reason)}")
            for reason, by_lane in changes.unchecked.items()
            for count, text in _claim_items(by_lane, "lost")
        ],
        "Cases altered under a claim": _case_items(changes.altered, "altered"),
        "Claims gained": _claim_items(changes.gained, "gained"),
        "Cases removed": _case_items(changes.removed, "removed"),
        "Cases added": _case_items(changes.added, "added"),
    }
    for title, items in sections.items():
        if items:
            yield from ("", f"#### {title}", "")
            items.sort(key=lambda item: (-item[0], item[1]))
            yield from (f"- {text}" for _, text in items[:_MAX_ITEMS])
            if rest := items[_MAX_ITEMS:]:
                yield f"- and {sum(n for n, _ in rest):,} more, in {counted(len(rest), 'group')}"
    if changes.new_entries:  # However many there are: a reviewer has to weigh each.
        yield from ("", "#### Configuration added or changed", "")
        yield from (f"- {_text(engine)}: {_entry(entry)}" for engine, entry in changes.new_entries)


def _entry(entry: ConfigEntry) -> str:
    given = {key: value for key, value in structs.asdict(entry).items() if value and key != "label"}
    keys = (f"{key} {_value(value)}" for key, value in given.items())
    return f"{_code(entry.label)}: {'; '.join(keys)}"


def _value(value: object) -> str:
    values = value if isinstance(value, tuple) else (value,)
    return first_few([_code(f"{v:g}" if isinstance(v, float) else str(v)) for v in values])


def _headline(changes: Changes) -> str:
    lost, gained = changes.count_lost(), sum(map(len, changes.gained.values()))
    if lost:
        loss = f"**{'At least ' * changes.may_hide_loss}{counted(lost, 'claim')} lost**"
    elif changes.may_hide_loss:
        loss = "**Could not tell whether claims were lost**"
    else:
        loss = "No claim lost"
    return (
        f"{loss}; {gained:,} gained. Cases: {len(changes.added):,} added, "
        f"{len(changes.removed):,} removed, {len(changes.altered):,} altered under a claim."
    )


def _doubt_items(doubts: Sequence[NotCompared]) -> list[_Item]:
    causes = defaultdict(list)
    for doubt in dict.fromkeys(doubts):
        causes[doubt.path, doubt.at_commit].append(doubt.cause)
    items = []
    for (path, at_commit), (first, *others) in causes.items():
        when = "at that revision" if at_commit else "now"
        more = f", and {len(others):,} more" if others else ""
        items.append((1 + len(others), f"{_text(path)}, {when}: {_text(first)}{more}"))
    return items


def _claim_items(by_lane: Mapping[Claimant, Cases], verb: str) -> list[_Item]:
    """An engine's targets share an item if the same cases changed on each."""
    alike: dict[tuple[str, frozenset[str]], list[Claimant]] = defaultdict(list)
    for lane in sorted(by_lane):
        alike[lane.engine, frozenset(by_lane[lane])].append(lane)
    items = []
    for (engine, _), lanes in alike.items():
        cases = by_lane[lanes[0]]
        targets = [_target(lane) for lane in lanes]
        where = f"{'each of ' * (len(lanes) > 1)}{first_few(targets, _MAX_ITEMS)}"
        text = f"{_text(engine)}: {len(cases):,} {verb} on {where}: {_described(cases)}"
        items.append((len(cases) * len(lanes), text))
    return items


def _target(lane: Claimant) -> str:
    return _text(lane.arch) + ("" if lane.platform == "linux" else f" ({lane.platform})")


def _case_items(cases: Cases, verb: str) -> list[_Item]:
    by_ops: dict[tuple[str, ...], Cases] = defaultdict(dict)
    for test, traits in cases.items():
        by_ops[traits.ops][test] = traits
    return [(len(c), f"{len(c):,} {verb}: {_described(c)}") for c in by_ops.values()]


def _described(cases: Cases) -> str:
    tests = sorted(cases)
    if len(tests) == 1:
        return _text(tests[0])
    counts = Counter(cases[test].ops for test in tests).most_common()
    ops = [_ops(names) + (f" ({n:,})" if len(counts) > 1 else "") for names, n in counts]
    shared = in_common(cases.values())
    common = f"all {', '.join(shared)}; " if shared else ""
    named = (
        f"such as {_text(tests[0])}" if len(tests) > _MAX_NAMES else ", ".join(map(_text, tests))
    )
    return f"{common}in {first_few(ops, _MAX_NAMES)}; {named}"


def _ops(names: Sequence[str]) -> str:
    shown = " + ".join(map(_text, names[:_MAX_NAMES])) + " + ..." * (len(names) > _MAX_NAMES)
    return shown or "cases that do not load"


def _code(text: str) -> str:
    """A sentence or a pattern, which stays readable in a terminal if it safely can."""
    text = text.replace("`", "'")
    is_safe = len(text) <= _MAX_CHARACTERS and re.fullmatch(r"[\w:;./^+,#'*?= -]+", text)
    return f"`{text}`" if is_safe else _text(text)


def _text(name: str) -> str:
    return literal(name if len(name) <= _MAX_CHARACTERS else f"{name[:_MAX_CHARACTERS]}...")
