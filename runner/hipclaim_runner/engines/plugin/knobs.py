"""Checking the knobs that a user sets against those that an engine lists for a graph."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hipclaim.engine.plan import KnobValue
from hipclaim.util.errors import HipclaimError
from hipclaim.util.spelling import did_you_mean

_TYPES: dict[str, tuple[type[KnobValue], str]] = {
    "IntValue": (int, "a whole number"),
    "FloatValue": (float, "a number"),
    "StringValue": (str, "a string"),
}


class BadKnob(HipclaimError):
    """The user's fault, not the engine's."""


@dataclass(frozen=True)
class Knobs:
    values: dict[str, KnobValue] = field(default_factory=dict)  # Each of its knob's own type.
    changed: tuple[str, ...] = ()  # Those that are not at their defaults.

    def settings(self) -> list[dict[str, Any]]:
        """As `EngineConfig` has them."""
        members = {kind: member for member, (kind, _) in _TYPES.items()}
        return [
            {"knob_id": name, "value": (members[type(value)], {"value": value})}
            for name, value in self.values.items()
        ]


def checked(wanted: Mapping[str, KnobValue], listed: list[dict[str, Any]]) -> Knobs:
    knobs = {knob["knob_id"]: knob for knob in listed if {"knob_id", "default_value"} <= set(knob)}
    values, changed = {}, []
    for name, given in sorted(wanted.items()):
        if name not in knobs:
            raise BadKnob(
                f"the engine has no knob {name!r} for this graph{did_you_mean(name, knobs)}; "
                f"it has {', '.join(knobs) or 'none'}"
            )
        member, default = knobs[name]["default_value"]
        kind, words = _TYPES[member]
        value = _converted(given, kind)
        _, constraint = knobs[name].get("constraint", (None, None))
        if why := words if value is None else _objection(value, constraint):
            raise BadKnob(f"the knob {name} takes {why}, not {given!r}")
        assert value is not None
        values[name] = value
        if value != default.get("value", kind()):
            changed.append(name)
    return Knobs(values, tuple(changed))


def _converted(given: KnobValue, kind: type[KnobValue]) -> KnobValue | None:
    """The command line gives only text."""
    if kind is str:
        # Bytes that are no UTF-8 reach Python's command line as surrogates.
        is_text = isinstance(given, str) and not re.search("[\ud800-\udfff]", given)
        return given if is_text else None
    try:
        value = kind({"true": "1", "false": "0"}.get(text := str(given).lower(), text))
    except ValueError:
        return None
    limit = 2**63 if kind is int else float("inf")
    return value if not isinstance(value, str) and abs(value) < limit else None


def _objection(value: Any, constraint: Mapping[str, Any] | None) -> str | None:
    """What the knob takes, if not this value."""
    if constraint is None:
        return None
    if choices := constraint.get("valid_values"):
        return None if value in choices else f"one of {', '.join(map(str, choices))}"
    if isinstance(value, str):
        most = constraint.get("max_length", 0)
        return f"at most {most} bytes" if 0 < most < len(value.encode()) else None
    low, high = constraint.get("min_value", 0), constraint.get("max_value", 0)
    step = constraint.get("step", 1)
    if low <= value <= high and (step <= 1 or (value - low) % step == 0):
        return None
    return f"{low} to {high}" + (f" in steps of {step}" if step > 1 else "")
