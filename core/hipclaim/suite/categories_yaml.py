"""Reading `test_categories.yaml`, whose format is upstream's."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from hipclaim.engine.architectures import PLATFORMS, refuse_misspelt_architecture
from hipclaim.suite.tier import Exclusion, Tier
from hipclaim.util.errors import FieldError, in_file
from hipclaim.util.schema import convert, keys_of
from hipclaim.util.spelling import closest, did_you_mean, mistyped
from hipclaim.util.yaml_text import read_yaml

_GPU_KEY = re.compile(
    rf"exclude_gpu_(gfx[0-9a-fXx]+|sm_[0-9Xx]+|(?!gfx|sm_)[a-z0-9-]+)(?:_({'|'.join(PLATFORMS)}))?"
)
# No test name has these, so a pattern with one would match nothing, unseen.
_TYPOS_IN_PATTERNS = {
    "[\u201c\u201d\u2018\u2019]": 'replace the curly quotes by straight ones (")',
    r"[\s,]": "make each pattern an item of its own",
}
_Positive = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
_List = list[Any] | None  # A key whose items are all commented out has no value.


class _TierYaml(msgspec.Struct):
    test_patterns: _List
    exclude: _List = None
    exclude_linux: _List = None
    exclude_windows: _List = None
    labels: _List = None


class _GpuYaml(msgspec.Struct):
    test_patterns: _List
    labels: _List


class _SettingsYaml(msgspec.Struct):
    default_timeout: _Positive | None = None
    timeout_multiplier: _Positive = 1
    category_timeouts: dict[str, Any] | None = None


class _FileYaml(msgspec.Struct):
    test_categories: Annotated[dict[str, Any], msgspec.Meta(min_length=1)]
    exclude_gpu: dict[str, Any] | None = None
    execution_settings: dict[str, Any] | None = None
    version: Literal[1] = 1  # Upstream's files state none.


def read_tiers(path: Path) -> dict[str, Tier]:
    with in_file(path):
        if (document := read_yaml(path)) is None:
            raise FieldError("", "is empty; it needs test_categories")
        _refuse_misplaced(document, _FileYaml, "")
        return dict(_tiers(convert(document, _FileYaml)))


def _tiers(file: _FileYaml) -> Iterator[tuple[str, Tier]]:
    listed = {name: _tier_yaml(name, tier) for name, tier in file.test_categories.items()}
    by_gpu = list(_gpu_exclusions(file.exclude_gpu or {}, listed))
    time_limits = _time_limits(file.execution_settings or {}, listed)
    for name, tier in listed.items():
        where = f"test_categories.{name}"
        exclusions = [
            Exclusion(f"{where}.{key}", _patterns(patterns, f"{where}.{key}"), platform)
            for key, patterns, platform in (
                ("exclude", tier.exclude, None),
                ("exclude_linux", tier.exclude_linux, "linux"),
                ("exclude_windows", tier.exclude_windows, "windows"),
            )
            if patterns
        ]
        exclusions += [exclusion for exclusion, labels in by_gpu if name in labels]
        patterns_held = _patterns(tier.test_patterns, f"{where}.test_patterns")
        yield name, Tier(patterns_held, tuple(exclusions), time_limits.get(name))


def _tier_yaml(name: str, given: Any) -> _TierYaml:
    where = f"test_categories.{name}"
    tier = convert(given, _TierYaml, where)
    for key in given.keys() - keys_of(_TierYaml):
        if str(key).lower().startswith("exclu"):
            cause = "use exclude, exclude_linux or exclude_windows; exclude_gpu goes at the top"
            raise FieldError(f"{where}.{key}", cause)
    _refuse_misplaced(given, _TierYaml, where)
    return tier


def _refuse_misplaced(given: Any, struct: type, where: str) -> None:
    """Unknown keys may hold anchors, so one that is wrongly indented would pass for such a key."""
    if not isinstance(given, dict):
        return
    for key, value in given.items():
        if key in keys_of(struct):
            continue
        if key in keys_of(_FileYaml) - {"version"}:
            home = "at the top"
        elif key in keys_of(_SettingsYaml):
            home = "under execution_settings"
        elif key in keys_of(_TierYaml) and struct is not _FileYaml:
            home = "under a tier"
        elif not isinstance(value, dict) or "test_patterns" not in value:
            continue
        elif _GPU_KEY.fullmatch(str(key)):
            home = "under exclude_gpu"
        elif struct is not _FileYaml:
            home = "directly under test_categories"
        else:
            continue  # Tiers may merge it in.
        raise FieldError(f"{where}.{key}".lstrip("."), f"belongs {home}; check its indentation")


def _gpu_exclusions(
    entries: dict[str, Any], tiers: dict[str, _TierYaml]
) -> Iterator[tuple[Exclusion, set[str]]]:
    tier_labels = {
        label
        for name, tier in tiers.items()
        for label in _strings(tier.labels, f"test_categories.{name}.labels")
    }
    for key, value in entries.items():
        where, named = f"exclude_gpu.{key}", _GPU_KEY.fullmatch(key)
        _refuse_misspelt_arch(key, where)
        if not named and isinstance(value, list):
            continue  # It only gives an anchor a place.
        if not named:
            meant = did_you_mean(key.rpartition("_")[2], PLATFORMS)
            raise FieldError(where, f"is not named exclude_gpu_ARCH[_linux|_windows]{meant}")
        entry = convert(value, _GpuYaml, where)
        _refuse_misplaced(value, _GpuYaml, where)
        labels = set(_strings(entry.labels, f"{where}.labels"))
        _refuse_misspelt(labels - tier_labels - tiers.keys(), tiers.keys() - labels, where)
        if labels.isdisjoint(tiers):
            raise FieldError(f"{where}.labels", f"name none of the tiers {', '.join(tiers)}")
        patterns = _patterns(entry.test_patterns, f"{where}.test_patterns")
        yield Exclusion(where, patterns, named[2], _archs(named[1])), labels


def _refuse_misspelt_arch(key: str, where: str) -> None:
    arch = key.removeprefix("exclude_gpu_")
    for platform in PLATFORMS:
        arch = arch.removesuffix(f"_{platform}")
    has_wildcard = re.fullmatch(r"(gfx|sm_)[0-9a-fXx]+", arch) and "x" in arch[3:].lower()
    if not has_wildcard:
        refuse_misspelt_architecture(arch, where)


def _archs(written: str) -> re.Pattern[str]:
    """An X is a digit, as `a` is in gfx90a. A last X takes in the rest: gfx11X has gfx1150."""
    digits = re.sub(r"(?<=[0-9Xx])x", "X", written)
    return re.compile(digits.replace("X", "[0-9a-f]") + ("+" if digits.endswith("X") else ""))


def _time_limits(document: dict[str, Any], tiers: dict[str, _TierYaml]) -> dict[str, float]:
    settings = convert(document, _SettingsYaml, "execution_settings")
    _refuse_misplaced(document, _SettingsYaml, "execution_settings")
    for name in tiers.keys() & document.keys() - keys_of(_SettingsYaml):
        cause = "belongs under category_timeouts; check its indentation"
        raise FieldError(f"execution_settings.{name}", cause)
    where, given = "execution_settings.category_timeouts", settings.category_timeouts or {}
    _refuse_misspelt(given.keys() - tiers.keys(), tiers.keys() - given.keys(), where)
    limits = {}
    for name in tiers:
        seconds = settings.default_timeout if given.get(name) is None else given[name]
        if seconds is not None:
            checked: float = convert(seconds, _Positive, f"{where}.{name}")
            limits[name] = checked * settings.timeout_multiplier
    return limits


def _refuse_misspelt(words: Iterable[str], tiers: set[str], where: str) -> None:
    for word in sorted(words):
        if meant := closest(word, tiers, cutoff=0.7) or mistyped(word, tiers):
            raise FieldError(where, f"no tier is called {word!r} (did you mean {meant!r}?)")


def _patterns(listed: _List, where: str) -> tuple[str, ...]:
    # Upstream joins them into one GoogleTest filter, so a colon parts two patterns.
    patterns = tuple(part.strip() for text in _strings(listed, where) for part in text.split(":"))
    for pattern in patterns:
        for typo, remedy in _TYPOS_IN_PATTERNS.items():
            if re.search(typo, pattern):
                raise FieldError(where, f"{pattern!r} can match no test; {remedy}")
    return patterns


def _strings(listed: _List, where: str) -> Iterator[str]:
    """An alias among a list's items makes a list within it."""
    for position, item in enumerate(listed or ()):
        if isinstance(item, list):
            yield from _strings(item, f"{where}[{position}]")
        else:
            yield convert(item, str, f"{where}[{position}]")
