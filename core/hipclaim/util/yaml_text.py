"""Reading YAML as plain data, within limits that are checked before any alias is expanded."""

from itertools import count
from pathlib import Path
from typing import Any

import yaml

from hipclaim.util.errors import FileError
from hipclaim.util.files import TOO_DEEP, read_text
from hipclaim.util.limits import MAX_NESTING, MAX_YAML_CHARACTERS, MAX_YAML_VALUES

_TOO_LARGE = (
    f"expands past the limit of {MAX_YAML_VALUES:,} values or {MAX_YAML_CHARACTERS:,} characters"
)


class _Loader(yaml.SafeLoader):
    """Stops early: PyYAML would take many seconds over a file that is full of short values."""

    def __init__(self, text: str, path: Path) -> None:
        super().__init__(text)
        self._path, self._values = path, count(1)

    def compose_node(self, parent: Any, index: Any) -> Any:
        if next(self._values) > MAX_YAML_VALUES:
            raise FileError(self._path, _TOO_LARGE)
        return super().compose_node(parent, index)


def read_yaml(path: Path) -> Any:
    """None if the file holds nothing."""
    text = read_text(path, MAX_YAML_CHARACTERS)
    try:
        loader = _Loader(text, path)
        if (root := loader.get_single_node()) is None:
            return None
        _check(root, path)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        cause = ", ".join(filter(None, (error.context, error.problem)))
        place = f" (at line {mark.line + 1})" if (mark := error.problem_mark) else ""
        raise FileError(path, f"is not YAML: {cause}{place}") from None
    except RecursionError:
        raise FileError(path, TOO_DEEP) from None
    # PyYAML lets Python's own errors through, for the likes of `!!bool maybe`.
    except (yaml.YAMLError, ValueError, OverflowError, LookupError, AttributeError) as error:
        raise FileError(path, f"is not YAML: {str(error).splitlines()[0]}") from None


def _check(root: yaml.Node, path: Path) -> None:
    """A node is visited once for each alias of it."""
    pending, values, characters = [(root, 0)], 1, 0
    while pending:
        node, depth = pending.pop()
        if isinstance(node, yaml.ScalarNode):
            characters += len(node.value)
        else:
            is_mapping = isinstance(node, yaml.MappingNode)
            members = _keys_and_values(node, path) if is_mapping else node.value
            pending += ((member, depth + 1) for member in members)
            values += len(members)
        if depth > MAX_NESTING:
            raise FileError(path, TOO_DEEP)
        if values > MAX_YAML_VALUES or characters > MAX_YAML_CHARACTERS:
            raise FileError(path, _TOO_LARGE)


def _keys_and_values(mapping: yaml.Node, path: Path) -> list[yaml.Node]:
    """PyYAML would keep only the last of a repeated key, and so drop tests unseen."""
    seen = set()
    for key, _ in mapping.value:
        if isinstance(key, yaml.ScalarNode) and key.value != "<<":
            if key.value in seen:
                raise FileError(path, f"line {key.start_mark.line + 1}: repeats key {key.value!r}")
            seen.add(key.value)
    return [node for pair in mapping.value for node in pair]
