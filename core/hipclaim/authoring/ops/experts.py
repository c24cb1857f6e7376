"""The products of a mixture of experts: their formulas' forms, with fitting draws."""

from dataclasses import replace

from hipclaim.authoring.form import (
    Arguments,
    Dice,
)
from hipclaim.authoring.registry import derived_form
from hipclaim.ops.moe_grouped_matmul import moe_grouped_matmul, moe_grouped_matmul_bwd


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


FORMS = [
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
]
