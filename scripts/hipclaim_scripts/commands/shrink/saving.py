"""A shrunken case as an ordinary bundle."""

import json
from dataclasses import replace
from itertools import count
from pathlib import Path

import msgspec
from msgspec import structs

from hipclaim.graph.graph import Graph
from hipclaim.graph.tensor import Tensor
from hipclaim.suite.bundle import METADATA_SUFFIX, Entry, name_piece
from hipclaim.suite.case import Case
from hipclaim.suite.golden import Golden, file_name
from hipclaim.suite.memory_rules import RULE_KEYS
from hipclaim.suite.metadata import InputRecipe, Metadata
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import being
from hipclaim.util.files import write_bytes
from hipclaim.util.outputs import check_folder
from hipclaim.util.schema import FrozenMap

_TIER = "quick"
_FOLDER = "Shrunk"
_LONGEST_NAME = 100


def resized(case: Case, graph: Graph) -> Case:
    """The case on another graph, with the recipes and the rules of the tensors that are left."""
    recipes = case.metadata.inputs
    inputs = {t.uid: _fitted(recipes[t.uid], t.size) for t in graph.inputs if t.uid in recipes}
    rules = {
        key: tuple(rule for rule in getattr(case.metadata, key) if rule.uid in graph.tensors)
        for key in RULE_KEYS
    }
    metadata = structs.replace(case.metadata, inputs=FrozenMap(inputs), minimum_vram_mb=0, **rules)
    return replace(case, graph=graph, metadata=metadata, golden=Golden())


def _fitted(recipe: InputRecipe, size: int) -> InputRecipe:
    if recipe.kind != "values":
        return recipe
    return structs.replace(recipe, values=recipe.values[:size], repeat=True)


def suite_at(root: Path) -> Suite:
    """The suite that is there, or the one that saving a case will make."""
    root = root.absolute()
    suite = Suite.at(root) or Suite(root, root / "bundles", root / "sidecars")
    check_folder(suite.bundles_folder / _TIER, "--output")  # Before the search, not after it.
    return suite


def save(case: Case, suite: Suite) -> Entry:
    """Under the first name that is free, or that already holds this very case."""
    files = _files(case)
    ops = "_".join(node.op_name for node in case.graph.nodes)
    folder = f"{_TIER}/{name_piece(ops)[:_LONGEST_NAME]}/{_FOLDER}"
    names = (_name(case.graph) + (f"_{number}" if number > 1 else "") for number in count(1))
    with being("written", suite.bundles_folder / folder):
        name = next(n for n in names if _has_room(suite.bundles_folder / folder, n, files))
        for suffix, content in files.items():
            write_bytes(suite.bundles_folder / folder / (name + suffix), content)
    [entry] = suite.bundle(f"{folder}/{name}.json").entries()
    return entry


def _has_room(folder: Path, name: str, files: dict[str, bytes]) -> bool:
    there = {path.name.removeprefix(name): path for path in folder.glob(f"{name}.*")}
    # A graph that is there has all its files. Without one, they are from a save that was cut short.
    is_whole = there.keys() == files.keys() or ".json" not in there
    return is_whole and all(path.read_bytes() == files.get(end) for end, path in there.items())


def _name(graph: Graph) -> str:
    tensors = graph.inputs or graph.outputs
    shapes = (f"{name_piece(t.label)}_{'x'.join(map(str, t.dims))}" for t in tensors[:3])
    return f"{'_'.join(shapes)[:_LONGEST_NAME]}_{name_piece(tensors[0].type.label)}"


def _files(case: Case) -> dict[str, bytes]:
    """By suffix. The graph is last, so that a bundle is whole once it can be found."""
    named = {file_name(uid): path for uid, path in case.golden.files.items()}
    named |= {file_name(uid, before=True): path for uid, path in case.golden.before.items()}
    files = {f".{name}": path.read_bytes() for name, path in named.items()}
    files[METADATA_SUFFIX] = _json(_metadata(case))
    files[".json"] = _json(case.graph.to_dict())
    return files


def _metadata(case: Case) -> dict[str, object]:
    given, defaults = structs.asdict(case.metadata), structs.asdict(Metadata())
    del given["provenance"]
    document = {key: value for key, value in given.items() if value != defaults[key]}
    document |= case.metadata.rules_json()
    if recipes := case.metadata.inputs:
        tensors = case.graph.tensors
        document["inputs"] = {str(uid): _recipe(r, tensors[uid]) for uid, r in recipes.items()}
    return {"format_version": case.metadata.format_version, **document, "shrunk_from": case.test}


def _recipe(recipe: InputRecipe, tensor: Tensor) -> object:
    """Another reader's defaults may differ, so a kind's own fields are always written."""
    own = {"free": ("lo", "hi"), "fixed": ("value",)}.get(recipe.kind or "", ())
    written = msgspec.to_builtins(recipe) | {name: getattr(recipe, name) for name in own}
    if recipe.values and not tensor.type.is_float:  # Upstream refuses 64.0 there.
        written["values"] = list(map(int, recipe.values))
    return written


def _json(value: object) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()
