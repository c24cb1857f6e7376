"""The ops with states, the experts' products and the quantiser: forms with fitting draws."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from hipclaim.authoring.form import (
    Arguments,
    Dice,
    Form,
    Setting,
    data_type,
    dims,
    positive,
    yes_or_no,
)
from hipclaim.authoring.problem import Problem, sizes
from hipclaim.authoring.registry import derived_form, problem_of
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Dims, Op, require
from hipclaim.ops.block_scale_quantize import block_scale_quantize
from hipclaim.ops.causal_conv1d import causal_conv1d
from hipclaim.ops.delta_rule import gdn, kda
from hipclaim.ops.moe_grouped_matmul import moe_grouped_matmul, moe_grouped_matmul_bwd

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


def _typed(problem: Problem, types: dict[str, str], label: str) -> Problem:
    """The other floating operands have the case's type."""
    operands = {
        port: replace(operand, dtype=types.get(port, operand.dtype), type_from=None)
        for port, operand in problem.operands.items()
    }
    return replace(problem, operands=operands, label=label)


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
    return _typed(problem_of(op, cu_seqlens=(sequences + 1,), **arguments), {}, "_".join(words))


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
            number = str(given[name]).replace("-", "m").replace(".", "p")
            words.append(name.partition("_")[0] + number)
    given |= {"q": q, "k": k or q, "v": v, "g": (q[0], *gate), "beta": (q[0], heads)}
    given |= {"a_log": (heads,), "dt_bias": gate} if gate_weights else {}
    given["output_final_state"] = given.get("final_state", False)
    given["state_checkpoints"] = bool(given.get("checkpoint_every_n_tokens"))
    problem = _with_states(op, (heads, v[2], q[2]), words, **given)
    others = problem.operands.keys() - {"q", "k", "v", "o", *op.types}
    return _typed(problem, dict.fromkeys(others, "float"), problem.label)


def quantized(y_type: str = "fp8_e4m3", scale_type: str = "fp8_e8m0", **arguments: Any) -> Problem:
    problem = problem_of(block_scale_quantize, **arguments)
    words = [problem.label, *(DATA_TYPES[dtype].label for dtype in (y_type, scale_type))]
    return _typed(problem, {"y": y_type, "scale": scale_type}, "_".join(words))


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


def _draw_forward(dice: Dice) -> Arguments:
    rows, inner, experts = dice.size(), dice.size(), dice.pick((1, 2, 3, 5))
    mode = dice.given.get("mode") or dice.pick(("none", "gather", "scatter"))
    index = (1, dice.size() if mode == "gather" else rows, 1)
    routing: Arguments = {} if mode == "none" else {"token_index": index}
    routing |= {"token_ks": index, "top_k": min(2, experts)} if mode == "scatter" else {}
    offsets = (experts * dice.pick((1, 2)) + dice.flip(), 1, 1)
    shapes = {"token": (1, rows, inner), "weight": (experts, inner, dice.pick((1, 3, 17)))}
    return {**shapes, "first_token_offset": offsets, "mode": mode, **routing}


def _draw_backward(dice: Dice) -> Arguments:
    rows, offsets = dice.size(), (dice.pick((1, 2, 3, 5)), 1, 1)
    doutput, token = ((1, rows, size) for size in dice.picks((1, 3, 7, 17, 33), 2))
    return {"doutput": doutput, "token": token, "first_token_offset": offsets}


def _draw_quantized(dice: Dice) -> Arguments:
    x = dice.dims("x", 1, 2, 2, 3)
    return {"x": x, "block_size": dice.pick((3, 16, 32)), "axis": dice.pick(range(len(x)))}


def _form(
    op: Op,
    build: Callable[..., Problem],
    example: str,
    draw: Callable[[Dice], Arguments],
    *ports: str,
    **settings: Setting,
) -> Form:
    """It takes the dims of these ports alone, and the op's attributes."""
    taken = {*ports, *op.Attributes.__struct_fields__} - {"output_final_state"}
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
    replace(
        derived_form(moe_grouped_matmul),
        example="token=1x19x7 weight=3x7x5 first_token_offset=3x1x1",
        draw=_draw_forward,
    ),
    replace(
        derived_form(moe_grouped_matmul_bwd),
        example="doutput=1x19x5 token=1x19x7 first_token_offset=3x1x1",
        draw=_draw_backward,
    ),
    _form(
        block_scale_quantize,
        quantized,
        "x=5x70 block_size=32 y_type=fp4_e2m1",
        _draw_quantized,
        "x",
        y_type=Setting(data_type, "default fp8_e4m3"),
        scale_type=Setting(data_type, "default fp8_e8m0"),
    ),
]
