"""Judging one function, as a lane would."""

from hipclaim import Bound, FunctionEngine, define_op
from hipclaim.authoring.registry import problem_of
from hipclaim.ops.registry import knowing
from hipclaim.suite.case import Case
from hipclaim_runner.case.case import run_case
from hipclaim_runner.case.settings import Settings
from support.graphs import graph_of

DIMS = (3, 37)


@define_op("Scale", bound=Bound.elementwise())
def scale(x, *, factor=2.0):
    return x * factor


@define_op("Difference", bound=Bound.elementwise())
def difference(a, b):
    return a - b


@define_op("Split", bound=Bound.exact(), outputs=["low", "high"])
def split(x):
    return x.clip(max=0), x.clip(min=0)


def graph_for(op, storage="fp32", **arguments):
    dims = {port: DIMS for port in op.inputs if port not in op.optional}
    with knowing(op):
        return graph_of(problem_of(op, **dims | arguments).stored(storage).graph)


def engine_of(prepared, functions, **members):
    engine = type("Engine", (FunctionEngine,), {"name": "E", "functions": functions, **members})()
    engine.open(prepared.device)
    return engine


def judged(prepared, graph, functions, **members):
    engine = engine_of(prepared, functions, **members)
    return run_case(Case("case", graph), engine, prepared, Settings(), lambda stage: None)


def verdict(prepared, function, op=scale, storage="fp32", **arguments):
    return judged(prepared, graph_for(op, storage, **arguments), {op.name: function})
