"""A case's metadata: how its inputs are made, and how far a run must get."""

import re
from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Annotated, Any, Literal, get_args

import msgspec

from hipclaim.engine.architectures import refuse_misspelt_architecture
from hipclaim.graph.graph import Graph
from hipclaim.graph.tensor import Tensor
from hipclaim.suite.memory_rules import RULE_KEYS, MemoryRules, check_rules
from hipclaim.util.errors import FieldError
from hipclaim.util.schema import FrozenMap, convert, frozen, refuse_typos

# The ways in which a case's inputs are filled.
Fill = Literal["own", "integers", "same-sign", "constant", "extreme", "edges"]
FILLS: tuple[Fill, ...] = get_args(Fill)


EnforcementLevel = Literal["applicability", "buildable", "full"]


class InputRecipe(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    kind: Literal["free", "fixed", "values", "structured", "derived"] | None = None
    lo: float = -1.0
    hi: float = 1.0
    value: float = 0.0
    values: tuple[float, ...] = ()
    repeat: bool = True
    seed: int | None = None


class _Settings(MemoryRules, frozen=True):
    format_version: Literal[1, 2] = 1
    enforcement_level: EnforcementLevel = "full"
    seed: int = 42
    inputs: Mapping[Any, Any] = FrozenMap()
    minimum_vram_mb: Annotated[float, msgspec.Meta(ge=0, le=2**40)] = 0
    gpu_architecture: str | None = None
    archs: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] = ()
    no_cpu_reference: bool = False
    no_gpu_reference: bool = False
    expected_rejection: bool = False


class Metadata(_Settings, frozen=True):
    inputs: Mapping[int, InputRecipe] = FrozenMap()
    provenance: Mapping[str, Any] = FrozenMap()  # The keys that have no effect.

    @property
    def unknown_keys(self) -> list[str]:
        """At version 2 a key may well be meant to have an effect, unless it is a known note."""
        return [key for key in self.provenance if key not in _NOTES and self.format_version > 1]


_KEYS_BY_KIND = {"free": {"lo", "hi"}, "fixed": {"value"}, "values": {"values"}}
_KEYS = frozenset(_Settings.__struct_fields__)
_LATER_KEYS = ("archs", *RULE_KEYS)  # These need version 2.
_FIRST_KEYS = _KEYS.difference(_LATER_KEYS)
_PLAIN_KEYS = _FIRST_KEYS - {"inputs"}
# What hipDNN's generators, and hipclaim's, record of where a case came from.
_NOTES = frozenset(
    """
    case_key config csv_case_id deterministic direction forward_source generated_at
    generated_from_sha256 generation_command generation_precision generator generator_sha256
    generator_version input_range intermediate_rounding notes operation plan_items purpose
    reference_backend reference_source reference_source_hash reference_strategy rocm_version
    size_class tol_class miopen_driver shrunk_from bench_command occurrences assumed relative_of
    """.split()  # noqa: SIM905
)


def parse_metadata(document: Any, graph: Graph, where: str) -> Metadata:
    if not isinstance(document, dict):
        raise FieldError(where, "must be an object")
    given = {key: value for key, value in document.items() if value is not None}
    notes = {key: given.pop(key) for key in list(given) if key not in _KEYS}
    if strays := dict.fromkeys(key for key in notes if key not in _NOTES):
        keys = _KEYS if given.get("format_version") == 2 else _FIRST_KEYS
        refuse_typos(given | strays, keys, where)
    settings = convert(given, _Settings, where)
    if arch := settings.gpu_architecture:
        refuse_misspelt_architecture(arch, f"{where}.gpu_architecture".lstrip("."))
    if not notes and _PLAIN_KEYS.issuperset(given):
        return Metadata(*msgspec.structs.astuple(settings))
    prefix = f"{where}.inputs".lstrip(".")
    tensors = {str(uid): tensor for uid, tensor in graph.tensors.items()} if settings.inputs else {}
    inputs = {}
    for key, entry in settings.inputs.items():
        if (tensor := tensors.get(key)) is None:
            named = (f" (did you mean '{uid}'?)" for uid, t in tensors.items() if t.name == key)
            raise FieldError(f"{prefix}.{key}", f"no tensor has this uid{next(named, '')}")
        inputs[tensor.uid] = _recipe(entry, tensor, settings.format_version, f"{prefix}.{key}")
    try:
        _check_rules(settings, graph, inputs)
    except FieldError as error:
        raise FieldError("", f"{where}.{error}".lstrip(".")) from None
    known = msgspec.structs.asdict(settings)
    known["inputs"] = FrozenMap(inputs)
    return Metadata(**known, provenance=frozen(notes))


def _check_rules(settings: _Settings, graph: Graph, inputs: Mapping[int, InputRecipe]) -> None:
    for key in (key for key in _LATER_KEYS if getattr(settings, key)):
        if settings.format_version < 2:
            raise FieldError(key, "needs format_version 2")
    for at, arch in enumerate(settings.archs):
        if not re.fullmatch(r"[\w-]+", arch):
            cause = f"{arch!r} is not one architecture's name, without features or wildcards"
            raise FieldError(f"archs[{at}]", cause)
        refuse_misspelt_architecture(arch, f"archs[{at}]")
    check_rules(settings, graph)
    for alias in settings.aliases:
        if inputs.get(alias.uid, InputRecipe()).kind:
            raise FieldError(
                f"inputs.{alias.uid}", "a view holds its owner's values, and no others"
            )


def _recipe(entry: Any, tensor: Tensor, format_version: int, where: str) -> InputRecipe:
    recipe = convert(entry, InputRecipe, where)
    if entry.keys().isdisjoint(_KEYS_BY_KIND.get(recipe.kind or "", ())):
        for kind, keys in _KEYS_BY_KIND.items():
            if (stray := entry.keys() & keys) and recipe.kind not in ("structured", "derived"):
                raise FieldError(where, f"{min(stray)} means nothing without the kind {kind!r}")
    if recipe.kind == "free" and not (recipe.lo <= recipe.hi and isfinite(recipe.hi - recipe.lo)):
        raise FieldError(where, f"lo {recipe.lo} and hi {recipe.hi} make no range")
    # Narrower types saturate; these would turn the end of the range into an infinity.
    may_overflow = tensor.type.is_float and tensor.type.bits >= 16
    if recipe.kind == "free" and may_overflow and max(-recipe.lo, recipe.hi) > tensor.type.largest:
        cause = f"the range {recipe.lo} to {recipe.hi} is wider than {tensor.dtype} holds"
        raise FieldError(where, cause)
    if recipe.kind == "values":
        if format_version < 2:
            raise FieldError(where, "the kind 'values' needs format_version 2")
        if not recipe.values or (not recipe.repeat and len(recipe.values) != tensor.size):
            raise FieldError(f"{where}.values", f"{len(recipe.values)} do not fill {tensor.size}")
        if not tensor.type.is_float:
            _check_whole_numbers(entry["values"], tensor, f"{where}.values")
    return recipe


def _check_whole_numbers(values: Sequence[float], tensor: Tensor, where: str) -> None:
    """A table or a length that was rounded would make it another case."""
    lowest, largest = tensor.type.lowest, tensor.type.largest
    for at, value in enumerate(values):
        if not lowest <= value <= largest or value % 1:
            raise FieldError(f"{where}[{at}]", f"{tensor.dtype} cannot hold {value}")
        if float(value) != value:
            raise FieldError(f"{where}[{at}]", f"{value} is past the limit of 53 significant bits")
