"""An engine's configuration: `config/<ENGINE>.toml`."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec

from hipclaim.engine.architectures import part_meant
from hipclaim.engine.plan import KnobValue, Numerics, Rounding
from hipclaim.graph.tensor import Tensor
from hipclaim.util.errors import FieldError, in_file
from hipclaim.util.files import read_toml
from hipclaim.util.patterns import matches_any
from hipclaim.util.schema import convert
from hipclaim.util.spelling import did_you_mean, mistyped

Patterns = Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e300)]
# These tune hipDNN's own model of a convolution's error, which the derived bound replaces.
_IGNORED_TABLES = ("conv_fwd_tolerance", "conv_dgrad_tolerance", "conv_wrw_tolerance")


class ConfigEntry(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    filters: Patterns
    archs: tuple[str, ...] = ()  # Substrings of the device's full name.
    platforms: tuple[Literal["linux", "windows"], ...] = ()
    solvers: tuple[str, ...] = ()
    reason: str = ""
    label: str = ""  # Its table and its position there, counted from 1.


class ToleranceOverride(ConfigEntry, frozen=True, kw_only=True):
    atol: Amount
    rtol: Amount


class ValidatorOverride(ConfigEntry, frozen=True, kw_only=True):
    tensors: Patterns
    validator: Literal["allclose", "allclose_matching_infinities", "rms"]
    rms_threshold: Amount | None = None
    atol: Amount | None = None
    rtol: Amount | None = None

    def __post_init__(self) -> None:
        if (self.validator == "rms") != (self.rms_threshold is not None):
            raise ValueError("rms_threshold goes with the validator 'rms', and with no other")
        if self.validator == "rms" and self.has_tolerance:
            raise ValueError("atol and rtol do not go with the validator 'rms'")

    @property
    def has_tolerance(self) -> bool:
        return self.atol is not None or self.rtol is not None

    @property
    def only_undoes(self) -> bool:
        return self.validator != "rms" and not self.has_tolerance

    def tolerance_over(self, other: ToleranceOverride | None) -> ToleranceOverride:
        """Of `atol` and `rtol`, one that it leaves out is the other entry's, or else 0."""
        atol, rtol = (other.atol, other.rtol) if other else (0.0, 0.0)
        return ToleranceOverride(
            filters=self.filters,
            label=self.label,
            atol=atol if self.atol is None else self.atol,
            rtol=rtol if self.rtol is None else self.rtol,
        )

    def names(self, tensor: Tensor) -> bool:
        return any(matches_any(name, self.tensors) for name in (tensor.label, f"uid={tensor.uid}"))


class Skip(ConfigEntry, frozen=True, kw_only=True):
    reason: str


class KnownFailure(ConfigEntry, frozen=True, kw_only=True):
    reason: str


class DeclaredNumerics(ConfigEntry, frozen=True, kw_only=True):
    narrow_partial_sums: bool = False
    transform: bool = False
    rounded_operands: Literal["tf32", "half", "bfloat16"] | None = None
    approximate_functions: bool = False
    one_pass_variance: bool = False
    rounding: Rounding | None = None
    narrow_intermediates: bool = False
    truncated_sums: bool = False
    deterministic: bool = True

    def __post_init__(self) -> None:
        if not self.declared() and self.deterministic:
            names = ", ".join(vars(Numerics()))
            raise ValueError(f"declares none of {names}, nor deterministic = false")

    def declared(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in vars(Numerics()) if getattr(self, name)}


class KnobSettings(ConfigEntry, frozen=True, kw_only=True):
    values: Annotated[dict[str, Any], msgspec.Meta(min_length=1)]

    def __post_init__(self) -> None:
        for name, value in _by_dotted_name(self.values):
            if not isinstance(value, KnobValue):
                raise ValueError(f"values.{name} is neither a number nor a string")

    def __hash__(self) -> int:
        return hash(self.filters)


def _by_dotted_name(values: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Most knobs have a dot in their names, which makes a table in TOML unless it is quoted."""
    for key, value in values.items():
        if isinstance(value, dict) and value:
            yield from ((f"{key}.{name}", inner) for name, inner in _by_dotted_name(value))
        else:
            yield key, value


class _Meta(msgspec.Struct):
    version: Literal[1]


@dataclass(frozen=True)
class EngineConfig:
    """Each field is one of the file's tables. The `for_` methods keep the entries that apply."""

    tolerance_overrides: tuple[ToleranceOverride, ...] = ()
    validator_overrides: tuple[ValidatorOverride, ...] = ()
    test_skips: tuple[Skip, ...] = ()
    numerics: tuple[DeclaredNumerics, ...] = ()
    known_failures: tuple[KnownFailure, ...] = ()
    knobs: tuple[KnobSettings, ...] = ()

    @classmethod
    def read(cls, path: Path) -> "EngineConfig":
        with in_file(path):
            return cls._parse(read_toml(path))

    @classmethod
    def _parse(cls, document: dict[str, Any]) -> "EngineConfig":
        types = {table.name: get_args(table.type)[0] for table in fields(cls)}
        if "meta" in document:  # First, since a later version may have other tables.
            convert(document["meta"], _Meta, "meta")
        for name in document:
            if name not in (*types, "meta", *_IGNORED_TABLES):
                raise FieldError(name, f"no such table{did_you_mean(name, [*types, 'meta'])}")
        if "meta" not in document:
            raise FieldError("", "needs a table [meta] with version = 1")
        return cls(**{name: _entries(document.get(name, []), name, types[name]) for name in types})

    def __iter__(self) -> Iterator[ConfigEntry]:
        return (entry for table in vars(self).values() for entry in table)

    def for_target(self, device_name: str, platform: str) -> "EngineConfig":
        """`device_name` is the architecture, and whatever more the device says of itself."""
        return self.keeping(
            lambda entry: (
                (not entry.archs or any(arch in device_name for arch in entry.archs))
                and (not entry.platforms or platform in entry.platforms)
            )
        )

    def for_test(self, test: str) -> "EngineConfig":
        return self.keeping(lambda entry: matches_any(test, entry.filters))

    def for_solver(self, solver: str | None) -> "EngineConfig":
        """With None, as before a plan is built, the entries that are for any solver."""
        return self.keeping(
            lambda entry: (
                not entry.solvers or (solver is not None and matches_any(solver, entry.solvers))
            )
        )

    def declared_over(self, numerics: Numerics) -> Numerics:
        for entry in self.numerics:
            numerics = replace(numerics, **entry.declared())
        return numerics

    def knob_values(self) -> dict[str, KnobValue]:
        """The last entry to set a knob wins."""
        return dict(pair for entry in self.knobs for pair in _by_dotted_name(entry.values))

    def override_for(self, output: Tensor) -> ToleranceOverride | ValidatorOverride | None:
        """What may pass an output that the derived bound fails. The last of each table wins."""
        validators = [entry for entry in self.validator_overrides if entry.names(output)]
        if validators and validators[-1].validator == "rms":
            return validators[-1]
        tolerance = self.tolerance_overrides[-1] if self.tolerance_overrides else None
        if validators and validators[-1].has_tolerance:
            return validators[-1].tolerance_over(tolerance)
        return tolerance

    def known_failure(self, test: str, solver: str | None) -> KnownFailure | None:
        """The first entry wins."""
        known = EngineConfig(known_failures=self.known_failures).for_test(test).for_solver(solver)
        return next(iter(known.known_failures), None)

    def keeping(self, applies: Callable[[ConfigEntry], bool]) -> "EngineConfig":
        return EngineConfig(*(tuple(filter(applies, table)) for table in vars(self).values()))


def config_name(engine: str, names: Container[str]) -> str | None:
    """Which of these files' names is the engine's. Windows allows no colon in one."""
    return next((name for name in (engine, engine.replace(":", "_")) if name in names), None)


def config_path(suite_root: Path, engine: str) -> Path | None:
    """The suite's file for this engine, if it has one."""
    files = {path.stem: path for path in (suite_root / "config").glob("*.toml")}
    return files[name] if (name := config_name(engine, files)) else None


def near_misses(suite_root: Path, engine: str) -> list[Path]:
    """The files in `config/` that may have been meant for an engine that has none."""
    names = {path: path.name.partition(".")[0] for path in (suite_root / "config").glob("*")}
    return sorted(
        path for path, name in names.items() if mistyped(engine, [name, f"{name}_ENGINE"])
    )


def _entries(listed: Any, table: str, into: Any) -> tuple[Any, ...]:
    if not isinstance(listed, list):
        raise FieldError(table, f"write each entry under [[{table}]], with double brackets")
    labels = (f"{table} #{position}" for position in range(1, len(listed) + 1))
    return tuple(_entry(entry, into, label) for entry, label in zip(listed, labels, strict=True))


def _entry(given: Any, into: type[ConfigEntry], label: str) -> ConfigEntry:
    entry = convert(given, into, label)
    if entry.label:
        raise FieldError(label, "unknown key 'label' (did you mean 'reason'?)")
    for position, arch in enumerate(entry.archs):
        if meant := part_meant(arch):
            cause = f"{arch!r} is part of no architecture's name (did you mean {meant!r}?)"
            raise FieldError(f"{label}.archs[{position}]", cause)
    # A blank architecture is part of every name, so it would silently apply everywhere.
    texts = {f"archs[{position}]": arch for position, arch in enumerate(entry.archs)}
    if isinstance(entry, Skip | KnownFailure):
        texts["reason"] = entry.reason
    for key, text in texts.items():
        if not text.strip():
            raise FieldError(f"{label}.{key}", "may not be blank")
    return msgspec.structs.replace(entry, label=label)
