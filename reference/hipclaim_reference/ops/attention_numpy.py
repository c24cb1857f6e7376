"""Attention and its bounds in NumPy. docs/internals/ops/attention.md derives each term."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Node
from hipclaim.ops.attention import score_dims
from hipclaim_reference.bounds.arithmetic import Precision
from hipclaim_reference.bounds.estimate import Estimate, Texture, exact, narrowing_roundoff
from hipclaim_reference.bounds.sums import SumRule, operand_roundoff, sum_of_products, sum_rule
from hipclaim_reference.ops.attention_features import (
    Dropout,
    alibi,
    alibi_slopes,
    dumped_mask,
    kept_keys,
    plain_operands,
    sink_scores,
)
from hipclaim_reference.ops.attention_sums import (
    SCATTER_MARGIN,
    Inexact,
    by_key,
    largest,
    narrowed,
    row_sums,
    summed_to,
    weighted,
    weighted_squares,
)
from hipclaim_reference.ops.base import Problem

_FACTORS = ("q", "k", "v", "do")
_LATE_SCALES = ("scale_s", "descale_s", "scale_o", "dropout_scale", "dropout_scale_inv")


class Rules(NamedTuple):
    """What decides a node's bounds, for either reference."""

    over_k: SumRule  # For a sum along the head size of q and k.
    over_v: SumRule
    precision: Precision
    operand: float  # The declared round-off of every operand of a product of matrices.
    weight: float  # The round-off of P and dS, as they enter the next product.
    weight_floor: float  # Their absolute error where they are subnormal.

    @classmethod
    def of(cls, problem: Problem) -> "Rules":
        node, declared = problem.node, problem.numerics.rounded_operands
        types = {node.ports[port].dtype for port in _FACTORS if port in node.ports} | {declared}
        narrow = {
            DATA_TYPES[name]: narrowing_roundoff(DATA_TYPES[name], problem.numerics)
            for name in {"half", "bfloat16"} & types
        }
        operand = operand_roundoff(problem.numerics)
        plain = replace(problem, numerics=Numerics())
        return cls(
            over_k=_rule_for(plain, "q", node.ports["q"].dims[3]),
            over_v=_rule_for(plain, "v", node.ports["v"].dims[3]),
            precision=Precision.of(node, problem.numerics),
            operand=operand,
            weight=max([operand, *narrow.values()]),
            weight_floor=max([0.0, *(u * dtype.smallest_normal for dtype, u in narrow.items())]),
        )


def _rule_for(problem: Problem, port: str, terms: int) -> SumRule:
    """A kernel may scale the terms first, so no sum is taken to be exact."""
    textures = [problem.textures[name] for name in _FACTORS if name in problem.textures]
    texture = Texture.mixed(textures)
    return sum_rule(problem.node, problem.node.ports[port].type, terms, [texture], problem.numerics)


def output_rule(problem: Problem, port: str) -> SumRule:
    node = problem.node
    scores, out = prod(score_dims(node)), node.ports[port]
    if port == "dsink_token":
        return _rule_for(problem, port, prod(score_dims(node)[:3]) // out.size)
    return _rule_for(problem, port, scores // (out.size if port == "dbias" else prod(out.dims[:3])))


def attribute_scale(node: Node) -> float:
    scale = node.attrs["attn_scale_value"]
    return 1.0 if scale is None else float(scale)


def log_sum_exp(scores: Values) -> Values:
    top = scores.max(axis=-1, keepdims=True)
    top[np.isinf(top)] = 0
    result: Values = top + np.log(np.exp(scores - top).sum(axis=-1, keepdims=True))
    return result


def probabilities(scores: Values, stats: Values) -> Values:
    return np.where((scores == -np.inf) | (stats == -np.inf), 0.0, np.exp(scores - stats))


def forward(problem: Problem, given: Mapping[str, Estimate]) -> dict[str, Estimate]:
    node, rules = problem.node, Rules.of(problem)
    operation, function, function_floor, _ = rules.precision
    inputs = plain_operands(node, given, operation)
    values = {port: known.value for port, known in inputs.items()}
    scores = _scores(node, inputs, rules)
    stats = log_sum_exp(scores.value)
    p = _probabilities(scores, exact(stats), rules, is_normalised=True)
    v = _values(node, inputs)
    factors, weights = _weights(problem, values, p.value, rules)
    o, error = weighted(weights, v, output_rule(problem, "o"))

    # An error in a score moves the divisor too, so it counts only as far as v differs from o.
    shared = np.where(p.value == 0, 0, p.carried / np.sqrt(p.value) + SCATTER_MARGIN * p.scatter)
    shared = np.minimum(shared**2, 1 / p.value)
    spread = weighted_squares(shared, v.value, o, factors)
    divisor = operation * row_sums(1.0 * (scores.value != -np.inf)) + 2 * function
    # However wrong the scores are, o is an average of v.
    reach = np.fmax(v.value.max(2, keepdims=True) - o, o - v.value.min(2, keepdims=True))
    if factors is not None:
        reach = np.abs(factors).max() * np.abs(v.value).max(2, keepdims=True) + np.abs(o)
    moved = row_sums(p.carried + p.bias) + SCATTER_MARGIN * np.sqrt(row_sums(p.scatter**2))
    # Parts of a row may be joined by rounded stats, which are exact if one key has all the weight.
    lesser = row_sums(np.where(p.value > 0.5, 0, p.value + p.carried))
    others = np.fmin(lesser, 1) * np.fmin(1 + moved, scores.value.shape[3])
    joining = np.fmin(np.expm1(operation * np.abs(stats)), others)
    error = error + np.minimum(np.sqrt(np.maximum(spread, 0)), reach)
    error = error + (divisor + joining) * np.abs(o)

    logarithm = function * np.log(scores.value.shape[3]) + function_floor
    stats_error = moved + divisor + rules.operand + logarithm + 2 * operation * np.abs(stats)
    results = {
        "o": Estimate(o, error),
        "stats": Estimate(stats, np.where(stats == -np.inf, 0, stats_error)),
    }
    if node.outputs.keys() - results.keys():
        results |= _extra_outputs(node, scores, results, rules)
    if "scale_o" in values:
        by = values["scale_o"].item()
        results["o"] = Estimate(o * by, abs(by) * (error + operation * np.abs(o)))
    return _as_ports(node, results, values)


def backward(problem: Problem, inputs: Mapping[str, Estimate]) -> dict[str, Estimate]:
    node, rules = problem.node, Rules.of(problem)
    q, do, scale = inputs["q"], inputs["do"], _scale(node, inputs)
    values = {port: known.value for port, known in inputs.items()}
    keys, dropout = score_dims(node)[3], _dropout(node, values)
    stats = Estimate(*(part.reshape(*q.value.shape[:3], 1) for part in inputs["stats"]))
    p = _probabilities(_scores(node, inputs, rules), stats, rules, is_normalised=False)
    p = narrowed(p, rules.weight, rules.weight_floor)
    # dS may be scaled before it is rounded.
    floor = rules.weight_floor / np.clip(np.abs(scale.value), rules.precision.tiny, 1)
    ds = narrowed(_score_gradients(node, inputs, p, rules, dropout), rules.weight, floor)
    if dropout:
        p = Inexact(*(part * dropout.factors for part in p))
        p = p._replace(carried=np.abs(p.carried) + rules.precision.operation * np.abs(p.value))
    results = {}
    if "dsink_token" in node.ports:
        of_sink, rule = Inexact(*(x[..., keys:] for x in ds)), output_rule(problem, "dsink_token")
        results["dsink_token"] = summed_to(of_sink, node.ports["dsink_token"].dims, rule)
    p, ds = (Inexact(*(part[..., :keys] for part in each)) for each in (p, ds))
    results |= {
        "dq": weighted(ds, _for_each_head(inputs["k"], node), output_rule(problem, "dq")),
        "dk": by_key(ds, q, node.ports["k"].dims[1], output_rule(problem, "dk")),
        "dv": by_key(p, do, node.ports["v"].dims[1], output_rule(problem, "dv")),
    }
    for port in ("dq", "dk"):
        value, error = _scaled(results[port], scale)
        results[port] = Estimate(value, error + rules.precision.operation * np.abs(value))
    if "dbias" in node.ports:
        results["dbias"] = summed_to(ds, node.ports["dbias"].dims, output_rule(problem, "dbias"))
    return _as_ports(node, results, values)


def _as_ports(
    node: Node, results: dict[str, Estimate], values: Mapping[str, Values]
) -> dict[str, Estimate]:
    if any(np.isinf(values[port]).any() for port in _LATE_SCALES if port in values):
        # Which infinity results, or whether NaN does, depends on when a kernel multiplies.
        results = {port: x.undefined_where(~np.isfinite(x.value)) for port, x in results.items()}
    if "rng_dump" in node.ports:
        results["rng_dump"] = exact(dumped_mask(node, values))
    return {
        port: Estimate(*(part.reshape(tensor.dims) for part in results[port]))
        for port, tensor in node.outputs.items()
    }


def _values(node: Node, inputs: Mapping[str, Estimate]) -> Estimate:
    """v for each head. A sink is one more key, whose row is 0."""
    v = _for_each_head(inputs["v"], node)
    if "sink_token" not in inputs:
        return v
    return Estimate(*(np.pad(part, ((0, 0), (0, 0), (0, 1), (0, 0))) for part in v))


def _dropout(node: Node, values: Mapping[str, Values]) -> Dropout | None:
    dropout = Dropout.of(node, values)
    if dropout and "sink_token" in values:
        return dropout._replace(factors=np.pad(dropout.factors, ((0, 0),) * 3 + ((0, 1),)))
    return dropout


def _weights(
    problem: Problem, values: Mapping[str, Values], p: Values, rules: Rules
) -> tuple[Values | None, Inexact]:
    """What multiplies P, if anything does; and the result, as it enters the product with v."""
    node, none = problem.node, np.zeros(p.shape)
    dropout, dtype = _dropout(node, values), node.ports["q"].type
    if not (dropout or dtype.is_small_float or values.keys() & {"scale_s", "descale_s"}):
        return None, narrowed(Inexact(p, none, none, none), rules.weight, rules.weight_floor)
    up, down = (values[port].item() if port in values else 1.0 for port in ("scale_s", "descale_s"))
    top = p.max(axis=3, keepdims=True)  # 1 / Z.
    factors = np.fmin(up, dtype.largest * top / p) * down * (dropout.factors if dropout else 1)
    weights, roundoff = p * factors, rules.weight
    floor = rules.weight_floor * max(1, np.abs(factors).max())
    if dtype.is_small_float:
        # Which code a weight gets depends on the maximum so far, and so on the kernel's tiles.
        roundoff = max(roundoff, narrowing_roundoff(dtype, problem.numerics))
        stretch = np.abs(dropout.factors).max(initial=1) if dropout else 1
        floor = floor + roundoff * dtype.smallest_normal * abs(down) * top * stretch
    saturated = 1 - dtype.largest / max(up, dtype.largest)
    carried = (saturated + 2 * rules.precision.operation) * np.abs(weights)
    return factors, narrowed(Inexact(weights, carried, none, none), roundoff, floor)


def _extra_outputs(
    node: Node, scores: Inexact, results: Mapping[str, Estimate], rules: Rules
) -> dict[str, Estimate]:
    operation, function, _, tiny = rules.precision
    (o, o_error), (stats, stats_error) = results["o"], results["stats"]
    error = np.where(scores.value == -np.inf, 0, scores.carried + SCATTER_MARGIN * scores.scatter)
    top = largest(scores.value, error, 3)
    total = probabilities(stats, top.value)
    keys = score_dims(node)[3]
    of_keys = largest(scores.value[..., :keys], error[..., :keys], 3)
    e = probabilities(of_keys.value, top.value)
    # A kernel may scale the score and the maximum apart, so even the largest e need not be 1.
    drift = of_keys.error + top.error + 3 * operation * (np.abs(top.value) + np.abs(of_keys.value))
    e_error = np.where(of_keys.value == -np.inf, 0, e * (np.expm1(drift) + 2 * function) + tiny)
    return {
        "max": top,
        "sum_exp": Estimate(total, total * np.expm1(stats_error + top.error)),
        "amax_s": _amax(e, e_error),
        "amax_o": _amax(np.abs(o), o_error),
    }


def _amax(value: Values, error: Values) -> Estimate:
    """Undefined if a term is NaN, which `fmax` drops."""
    result = largest(value, error, None)
    return result.undefined_where(np.isnan(result.value))


def _scale(node: Node, inputs: Mapping[str, Estimate]) -> Estimate:
    scale = inputs.get("scale") or exact(np.array(attribute_scale(node)))
    return Estimate(*(part.reshape(()) for part in scale))


def _scaled(x: Estimate, scale: Estimate) -> Estimate:
    error = x.error * np.abs(scale.value)
    if scale.error:
        error = error + scale.error * (np.abs(x.value) + x.error)
    return Estimate(x.value * scale.value, error)


def _for_each_head(x: Estimate, node: Node) -> Estimate:
    group = node.ports["q"].dims[1] // x.value.shape[1]
    return Estimate(*(part.repeat(group, axis=1) for part in x))


def _all_pairs(a: Values, b: Values) -> Values:
    return a @ b.swapaxes(-1, -2)


def _dots(a: Estimate, b: Estimate, rule: SumRule, rules: Rules) -> tuple[Estimate, Values]:
    """Each row of a with each of b, and how far rounded operands may move the results."""
    dots = sum_of_products(_all_pairs, a, b, rule)
    if not rules.operand:
        return dots, np.zeros(dots.value.shape)
    size = np.maximum(np.sqrt(_all_pairs(a.value**2, b.value**2)), np.abs(dots.value))
    return dots, 2 * rules.operand * size


def _scores(node: Node, inputs: Mapping[str, Estimate], rules: Rules) -> Inexact:
    scale, mask = _scale(node, inputs), inputs.get("attn_mask") or exact(np.zeros(1))
    if node.attrs["alibi_mask"]:
        # A kernel may add slope * j, and take slope * i off the row's statistics.
        _, heads, queries, keys = score_dims(node)
        size = alibi_slopes(heads) * np.maximum(np.arange(queries)[:, None], np.arange(keys))
        error = (rules.precision.function + 3 * rules.precision.operation) * size
        mask = Estimate(mask.value + alibi(node, slice(None)), mask.error + error)
    dots, scatter = _dots(inputs["q"], _for_each_head(inputs["k"], node), rules.over_k, rules)
    value, carried = _scaled(dots, scale)
    carried += mask.error + 3 * rules.precision.operation * (np.abs(value) + np.abs(mask.value))
    scatter = scatter * np.abs(scale.value) + rules.operand * np.abs(mask.value)
    values = {port: known.value for port, known in inputs.items()}
    value = np.where(kept_keys(node, values, slice(None)), value + mask.value, -np.inf)
    if sink := inputs.get("sink_token"):
        column = sink_scores(node, values)
        error = sink.error + 3 * rules.precision.operation * np.abs(sink.value)
        value, carried, scatter = (
            np.concatenate([part, np.broadcast_to(more, column.shape)], axis=3)
            for part, more in ((value, column), (carried, error), (scatter, np.zeros(1)))
        )
    return Inexact(value, carried, scatter, scatter)


def _probabilities(scores: Inexact, stats: Estimate, rules: Rules, is_normalised: bool) -> Inexact:
    operation, function, _, tiny = rules.precision
    p = probabilities(scores.value, stats.value)
    if is_normalised:
        # Beside large scores, stats has lost digits even in fp64.
        p = p / np.where((total := row_sums(p)) > 0, total, 1)
    shift = stats.error + 3 * operation * np.abs(stats.value)

    def moved(error: Values) -> Values:
        """Weights that sum to 1 cannot grow without limit, as an exponential would."""
        growth = p * np.expm1(error)
        return np.where(p == 0, 0, np.minimum(growth, 1 + p * error) if is_normalised else growth)

    carried = moved(scores.carried + shift) + np.minimum(p, tiny)
    # A kernel that does not skip a masked key gives it the row's NaN.
    carried = np.where(stats.value < np.inf, carried, np.inf)
    scatter = moved(scores.scatter + 2 * function)
    return Inexact(p, carried, scatter, scatter)


def _score_gradients(
    node: Node, inputs: Mapping[str, Estimate], p: Inexact, rules: Rules, dropout: Dropout | None
) -> Inexact:
    do = inputs["do"]
    dp, dp_scatter = _dots(do, _values(node, inputs), rules.over_v, rules)
    do_rows, o_rows = (Estimate(*(part[..., None, :] for part in x)) for x in (do, inputs["o"]))
    delta, delta_scatter = _dots(do_rows, o_rows, rules.over_v, rules)
    if dropout:
        (factors, by), rounding = dropout, 2 * rules.precision.operation
        dp, delta = (
            Estimate(x.value * factor, (x.error + rounding * np.abs(x.value)) * np.abs(factor))
            for x, factor in ((dp, factors), (delta, np.array(by)))
        )
        dp_scatter, delta_scatter = dp_scatter * np.abs(factors), delta_scatter * abs(by)
    gap = dp.value - delta.value[..., 0]
    # A whole row shares one delta, so none of its error is independent.
    gap_error = dp.error + (delta.error + delta_scatter)[..., 0]
    gap_error += 3 * rules.precision.operation * np.abs(gap)
    most = p.value + p.carried + p.scatter
    parts = (
        p.value * gap,
        p.carried * np.abs(gap) + most * gap_error,
        np.hypot(p.scatter * gap, most * dp_scatter),
        p.bias * gap,
    )
    value, carried, scatter, bias = (np.where(p.value == 0, 0, part) for part in parts)
    # A kernel that does not skip a key of weight 0 multiplies its gap by that.
    is_undefined = np.isinf(p.carried) | ((p.value == 0) & ~np.isfinite(gap))
    return Inexact(value, np.where(is_undefined, np.inf, carried), scatter, bias)
