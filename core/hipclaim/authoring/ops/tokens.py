"""Rope, Topk, Gather, PagedCacheStore and MoeRouting: their formulas' forms, with fitting draws."""

from collections.abc import Callable
from math import prod
from typing import Any

from hipclaim.authoring.form import Arguments, Dice, Form, Setting, data_type, one_of
from hipclaim.authoring.problem import Problem
from hipclaim.authoring.registry import derived_form, problem_of
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Op
from hipclaim.ops.gather import gather
from hipclaim.ops.moe_routing import moe_routing
from hipclaim.ops.paged_cache_store import paged_cache_store
from hipclaim.ops.rope import rope
from hipclaim.ops.topk import topk

_TYPE_SETTINGS = {
    "index_type": Setting(one_of(("int32", "int64")), "int32, the default, or int64"),
    "cache_type": Setting(data_type, "the container's type, if it is not x's"),
}


def _form(op: Op, example: str, draw: Callable[[Dice], Arguments], **typed: str) -> Form:
    """`typed` has the port to which each of the settings above gives a type."""

    def build(**arguments: Any) -> Problem:
        types = {port: arguments.pop(name) for name, port in typed.items() if name in arguments}
        problem = problem_of(op, **arguments)
        fixed = {port: dtype for port, dtype in op.types.items() if port in problem.operands}
        problem = problem.with_types(**fixed | types)
        chosen = (dtype for port, dtype in types.items() if dtype != op.types.get(port))
        return problem.with_operands("_".join(DATA_TYPES[t].label for t in chosen))

    settings = {**derived_form(op).settings, **{name: _TYPE_SETTINGS[name] for name in typed}}
    return Form(op.name, build, settings, example, draw)


def _rope(dice: Dice) -> Arguments:
    *rows, size = dice.dims("x", 2, 3, 4)
    given = dice.given.get("rope_dim") or dice.given.get("freqs", [0])[-1]
    width = given or 2 * dice.pick(range(1, max(size // 2, 1) + 1))
    return {
        "x": (*rows, size),
        "freqs": (*(dice.pick((1, n)) for n in rows), width),
        "rope_dim": 0 if width == size else width,
        "rope_offset_ext": dice.pick((None, 0, max(size - width, 0) // 2)),
        "output_scale": dice.pick((1.0, 1.0, 0.7)),
    }


def _topk(dice: Dice) -> Arguments:
    x = dice.dims("x", 1, 2, 2, 3)
    k = min(dice.pick((1, 2, 3, 8, 33)), x[-1])
    return {"x": x, "k": k, "largest": dice.flip(), "values": dice.flip()}


def _gather(dice: Dice) -> Arguments:
    x = dice.dims("x", 1, 2, 2, 3)
    indices = dice.picks((1, 2, 3, 5, 7), dice.pick((1, 2)))
    return {"x": x, "indices": indices, "axis": dice.pick(range(len(x)))}


def _paged_cache_store(dice: Dice) -> Arguments:
    x = dice.dims("x", 3, 4)
    tokens, page = x[:-1:2], dice.pick((1, 3, 4, 16))
    blocks = prod(tokens) // page + 2
    container = (blocks, *x[1:2], page, x[-1])
    scale = {"scale": (1,)} if dice.flip() else {}
    return {"x": x, "slot_mapping": tokens, "container": container, **scale}


def _moe_routing(dice: Dice) -> Arguments:
    return {"topk_ids": (dice.size(), dice.pick((1, 2, 3, 8))), "num_experts": dice.size()}


FORMS = [
    _form(rope, "x=2x3x7x10 freqs=1x1x7x6 rope_dim=6", _rope),
    _form(topk, "x=5x67 k=1,8 values=yes", _topk, index_type="indices"),
    _form(gather, "x=11x33 indices=2x7 axis=0,1", _gather, index_type="indices"),
    _form(
        paged_cache_store,
        "x=13x2x9 slot_mapping=13 container=5x2x4x9 scale=1",
        _paged_cache_store,
        index_type="slot_mapping",
        cache_type="container",
    ),
    _form(
        moe_routing, "topk_ids=33x4 num_experts=9", _moe_routing, index_type="first_token_offset"
    ),
]
