"""A case's metadata: how its inputs are made, and how far a run must get."""

from collections.abc import Mapping
from math import isfinite
from typing import Any, Literal

import msgspec

from hipclaim.errors import FieldError
from hipclaim.graph import Graph
from hipclaim.schema import FrozenMap, convert, frozen

EnforcementLevel = Literal["applicability", "buildable", "full"]


class InputRecipe(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: Literal["free", "fixed", "values", "structured", "derived"] | None = None
    lo: float = -1.0
    hi: float = 1.0
    value: float = 0.0
    values: tuple[float, ...] = ()
    repeat: bool = True
    seed: int | None = None


class _Settings(msgspec.Struct, frozen=True):
    format_version: Literal[1, 2] = 1
    enforcement_level: EnforcementLevel = "full"
    seed: int = 42
    inputs: Mapping[Any, Any] = FrozenMap()
    minimum_vram_mb: float = 0
    gpu_architecture: str | None = None
    no_cpu_reference: bool = False
    no_gpu_reference: bool = False
    expected_rejection: bool = False


class Metadata(_Settings, frozen=True):
    inputs: Mapping[int, InputRecipe] = FrozenMap()
    provenance: Mapping[str, Any] = FrozenMap()  # The keys that have no effect.


_PLAIN_KEYS = frozenset(_Settings.__struct_fields__) - {"inputs"}


def parse_metadata(document: Any, graph: Graph, where: str) -> Metadata:
    if not isinstance(document, dict):
        raise FieldError(where, "must be an object")
    given = {key: value for key, value in document.items() if value is not None}
    settings = convert(given, _Settings, where)
    if _PLAIN_KEYS.issuperset(given):
        return Metadata(*msgspec.structs.astuple(settings))
    prefix = f"{where}.inputs".lstrip(".")
    inputs = dict(
        _recipe(key, entry, settings, graph, f"{prefix}.{key}")
        for key, entry in settings.inputs.items()
    )
    known = msgspec.structs.asdict(settings)
    provenance = frozen({key: value for key, value in given.items() if key not in known})
    known["inputs"] = FrozenMap(inputs)
    return Metadata(**known, provenance=provenance)


def _recipe(
    key: str, entry: Any, settings: _Settings, graph: Graph, where: str
) -> tuple[int, InputRecipe]:
    tensor = next((tensor for tensor in graph.tensors.values() if str(tensor.uid) == key), None)
    if tensor is None:
        raise FieldError(where, "no tensor has this uid")
    recipe = convert(entry, InputRecipe, where)
    if recipe.kind is None and (stray := entry.keys() & {"lo", "hi", "value", "values"}):
        raise FieldError(where, f"{min(stray)} means nothing without a kind: free, fixed or values")
    if recipe.kind == "free" and not (recipe.lo <= recipe.hi and isfinite(recipe.hi - recipe.lo)):
        raise FieldError(where, f"lo {recipe.lo} and hi {recipe.hi} make no range")
    # Narrower types saturate; these would turn the end of the range into an infinity.
    may_overflow = tensor.type.is_float and tensor.type.bits >= 16
    if recipe.kind == "free" and may_overflow and max(-recipe.lo, recipe.hi) > tensor.type.largest:
        cause = f"the range {recipe.lo} to {recipe.hi} is wider than {tensor.dtype} holds"
        raise FieldError(where, cause)
    if recipe.kind == "values":
        if settings.format_version < 2:
            raise FieldError(where, "the kind 'values' needs format_version 2")
        if not recipe.values or (not recipe.repeat and len(recipe.values) != tensor.size):
            raise FieldError(f"{where}.values", f"{len(recipe.values)} do not fill {tensor.size}")
    return tensor.uid, recipe
