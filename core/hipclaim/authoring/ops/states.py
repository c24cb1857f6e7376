"""CausalConv1d, Gdn and Kda, whose tokens are packed sequences that each have a state."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from hipclaim.authoring.form import (
    Arguments,
    Dice,
    Form,
    Setting,
    dims,
    positive,
    yes_or_no,
)
from hipclaim.authoring.problem import Problem, in_id, sizes
from hipclaim.authoring.registry import derived_form, problem_of
from hipclaim.graph.node import Dims, Op, require
from hipclaim.ops.causal_conv1d import causal_conv1d
from hipclaim.ops.delta_rule import gdn, kda

_STATES = {
    "sequences": Setting(positive, "how many the tokens are cut into; default 1"),
    "initial_state": Setting(yes_or_no, "yes for this input too"),
    "final_state": Setting(yes_or_no, "yes for this output too"),
    "pool": Setting(positive, "the rows of a pool of states, which state_indices picks from"),
}
# A case's id has these words for the flags, whose own names are long.
_FLAG_WORDS = {
    "use_qk_l2norm": "l2norm",
    "use_beta_sigmoid": "sigmoid",
    "allow_neg_eigval": "neg",
    "safe_gate": "safe",
    "batch_invariant": "invariant",
    "overwrite_initial_state": "inplace",
}


def _with_states(
    op: Op,
    state: Dims,
    words: list[str],
    /,
    sequences: int = 1,
    initial_state: bool = False,
    pool: int = 0,
    **arguments: Any,
) -> Problem:
    words = [*words, f"n{sequences}"]
    if pool or initial_state:
        arguments["initial_state"] = (pool or sequences, *state)
        words.append(f"pool{pool}" if pool else "initial")
    if pool:
        arguments["state_indices"] = (sequences,)
    words += ["final"] * arguments.get("final_state", False)
    problem = problem_of(op, cu_seqlens=(sequences + 1,), **arguments)
    return replace(problem.with_types(), label="_".join(words))


def convolved(x: Dims, taps: int = 4, bias: bool = False, **arguments: Any) -> Problem:
    words = [
        sizes(x),
        f"w{taps}",
        *["bias"] * bias,
        *["silu"] * (arguments.get("activation") == "silu"),
    ]
    arguments |= {"x": x, "weight": (x[-1], taps)} | ({"bias": x[-1:]} if bias else {})
    return _with_states(causal_conv1d, (x[-1], taps - 1), words, **arguments)


def delta_rule(
    op: Op,
    q: Dims,
    v: Dims | None = None,
    k: Dims | None = None,
    gate_weights: bool = False,
    **given: Any,
) -> Problem:
    """All but q, k, v and o are fp32."""
    v = v or q
    require(len(q) == len(v) == 3, "q and v", "must be [tokens, heads, channels]")
    heads = max(q[1], v[1])
    gate = (heads, q[2]) if op is kda else (heads,)
    words = [sizes(q), f"v{sizes(v[1:])}", *([f"k{k[1]}"] if k and k != q else [])]
    words += [word for flag, word in _FLAG_WORDS.items() if given.get(flag)]
    words += ["weights"] * gate_weights + ["linear"] * (given.get("gate_domain") == "linear")
    for name in ("scale", "gate_lower_bound", "checkpoint_every_n_tokens"):
        if given.get(name) is not None:
            words.append(name.partition("_")[0] + in_id(str(given[name])))
    given |= {"q": q, "k": k or q, "v": v, "g": (q[0], *gate), "beta": (q[0], heads)}
    given |= {"a_log": (heads,), "dt_bias": gate} if gate_weights else {}
    given["output_final_state"] = given.get("final_state", False)
    given["state_checkpoints"] = bool(given.get("checkpoint_every_n_tokens"))
    problem = _with_states(op, (heads, v[2], q[2]), words, **given)
    others = problem.operands.keys() - {"q", "k", "v", "o", *op.types}
    return problem.with_types(**dict.fromkeys(others, "float"))


def _draw_states(dice: Dice) -> Arguments:
    sequences = dice.given.get("sequences") or dice.pick((1, 2, 3, 5))
    choices: list[Arguments] = [{}, {"initial_state": True}, {"pool": sequences + 2}]
    states = dice.pick(choices)
    return {"sequences": sequences, "final_state": dice.flip(), **states}


def _draw_convolved(dice: Dice) -> Arguments:
    drawn = {"x": dice.dims("x", 2), "taps": dice.pick((2, 3, 4, 4, 5)), "bias": dice.flip()}
    return {**drawn, "activation": dice.pick(("identity", "silu")), **_draw_states(dice)}


def _draw_delta_rule(dice: Dice) -> Arguments:
    q = dice.given.get("q") or (dice.pick((1, 5, 17, 67)), *dice.picks((1, 2, 3, 7), 2))
    v = (q[0], *(heads * dice.pick((1, 2)) for heads in q[1:2]), dice.pick((1, 3, 9, 33)))
    flags = {flag: dice.flip() for flag in ("use_qk_l2norm", "use_beta_sigmoid", "safe_gate")}
    return {"q": q, "v": v, **flags, "gate_weights": flags["safe_gate"], **_draw_states(dice)}


def _form(
    op: Op,
    build: Callable[..., Problem],
    example: str,
    draw: Callable[[Dice], Arguments],
    port: str,
    **settings: Setting,
) -> Form:
    """It takes the dims of this port alone, and the op's attributes."""
    taken = {port, *op.Attributes.__struct_fields__} - {"output_final_state"}
    derived = {name: one for name, one in derived_form(op).settings.items() if name in taken}
    return Form(op.name, build, derived | settings, example, draw)


FORMS = [
    _form(
        causal_conv1d,
        convolved,
        "x=19x33 sequences=3 pool=5 final_state=yes activation=silu",
        _draw_convolved,
        "x",
        taps=Setting(positive, "the filter's width; default 4"),
        bias=Setting(yes_or_no, "yes for this input too"),
        **_STATES,
    ),
    *(
        _form(
            op,
            partial(delta_rule, op),
            "q=19x2x16 v=19x4x9 sequences=3 use_qk_l2norm=yes final_state=yes",
            _draw_delta_rule,
            "q",
            k=Setting(dims, "its sizes; default q's"),
            v=Setting(dims, "its sizes; default q's"),
            gate_weights=Setting(yes_or_no, "yes for a_log and dt_bias, which need safe_gate"),
            **_STATES,
        )
        for op in (gdn, kda)
    ),
]
