"""Parsing YAML as plain data, within limits that are checked before any alias is expanded."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import yaml

from hipclaim.errors import FieldError
from hipclaim.limits import MAX_NESTING, MAX_YAML_CHARACTERS, MAX_YAML_VALUES


class _Extent(NamedTuple):
    values: int
    characters: int
    depth: int


class _CountingLoader(yaml.SafeLoader):
    """Stops early in a long file: each value takes PyYAML most of a kilobyte."""

    values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.values += 1
        if self.values > MAX_YAML_VALUES:
            raise FieldError("", f"has more than the limit of {MAX_YAML_VALUES:,} values")
        return super().compose_node(parent, index)


def parse_yaml(text: str) -> Any:
    """None if the text holds nothing. Raises `FieldError`."""
    if len(text) > MAX_YAML_CHARACTERS:
        raise FieldError("", f"is larger than the limit of {MAX_YAML_CHARACTERS:,} characters")
    try:
        loader = _CountingLoader(text)
        if (root := loader.get_single_node()) is None:
            return None
        _extent(root, {})
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        hint = ""
        if "alias" in f"{error.context} {error.problem}":
            hint = "; a pattern that starts with * needs quotes"
        elif "\xa0" in text or "\t" in text:
            hint = "; look for a tab or a no-break space where YAML needs a plain space"
        raise FieldError("", f"is not YAML{place}: {error.problem}{hint}") from None
    except RecursionError:
        raise FieldError("", "is nested too deeply, or an alias holds itself") from None
    except (LookupError, AttributeError):  # PyYAML's answer to the likes of `!!bool maybe`.
        raise FieldError("", "is not YAML: a value does not fit its !! tag") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise FieldError("", f"is not YAML: {str(error).splitlines()[0]}") from None


def _extent(node: yaml.Node, known: dict[int, _Extent]) -> _Extent:
    """What a node expands to, found without expanding it. Also refuses a repeated key."""
    if isinstance(node.value, str):
        return _Extent(1, len(node.value), 0)
    if id(node) not in known:
        children = node.value
        if children and isinstance(children[0], tuple):
            _refuse_repeats(key for key, _ in children)
            children = [part for pair in children for part in pair]
        parts = [_extent(child, known) for child in children]
        extent = known[id(node)] = _Extent(
            1 + sum(part.values for part in parts),
            sum(part.characters for part in parts),
            1 + max((part.depth for part in parts), default=0),
        )
        for size, limit, unit in (
            (extent.values, MAX_YAML_VALUES, "values"),
            (extent.characters, MAX_YAML_CHARACTERS, "characters"),
            (extent.depth, MAX_NESTING, "levels of nesting"),
        ):
            if size > limit:
                place = f"line {node.start_mark.line + 1}"
                raise FieldError(place, f"expands past the limit of {limit:,} {unit}")
    return known[id(node)]


def _refuse_repeats(keys: Iterable[yaml.Node]) -> None:
    seen = set()
    for key in keys:
        if isinstance(key.value, str) and key.value != "<<":
            if key.value in seen:
                raise FieldError(f"line {key.start_mark.line + 1}", f"repeats key {key.value!r}")
            seen.add(key.value)
