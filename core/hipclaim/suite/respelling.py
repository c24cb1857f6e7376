"""AMD's own graphs have other spellings for the members of hipDNN's enums than its JSON has."""

from collections.abc import Mapping
from typing import Any

from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.ops.registry import known_ops
from hipclaim.util.schema import choices_of

# For each key, the value that hipDNN's JSON has, by any of its names.
_Names = Mapping[str, Mapping[str, Any]]

_DATA_TYPE_KEYS = (
    "data_type",
    "io_data_type",
    "intermediate_data_type",
    "compute_data_type",
    "mma_core_mode",
)
_DATA_TYPES = {key: {name: name for name in (*DATA_TYPES, "unset")} for key in _DATA_TYPE_KEYS}
# Where the name in hipDNN's schema differs from the JSON's by more than its case.
_SCHEMA_NAMES: Mapping[str, _Names] = {
    "ReductionAttributes": {"mode": {"min_op": "min", "max_op": "max"}},
    "LayernormAttributes": {"forward_phase": {"not_set": 0, "inference": 1, "training": 2}},
}


def respelt(value: Any, names: _Names = _DATA_TYPES) -> Any:
    """A graph's JSON, or a part of it, with each enum as hipDNN writes it."""
    if isinstance(value, list):
        return [respelt(item, names) for item in value]
    if not isinstance(value, dict):
        return value
    if op := known_ops().get(str(value.get("type"))):
        names = dict(_DATA_TYPES)
        for key, choices in choices_of(op.Attributes).items():
            words = [choice for choice in choices if isinstance(choice, str)]
            own = {written: word for word in words for written in (word.lower(), word)}
            others = _SCHEMA_NAMES.get(op.type, {}).get(key, {})
            names[key] = {**names.get(key, {}), **own, **others}
    return {
        key: _member(item, names.get(key, {})) if isinstance(item, str) else respelt(item, names)
        for key, item in value.items()
    }


def _member(written: str, names: Mapping[str, Any]) -> Any:
    return names.get(written, names.get(written.lower(), written))
