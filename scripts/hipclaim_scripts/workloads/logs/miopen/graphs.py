"""Pieces of the graphs that several of MIOpenDriver's operations need."""

from hipclaim.authoring.ops.composing import Composer, Term, scaled
from hipclaim.authoring.problem import Operand, Problem, in_id


def embedded(composer: Composer, problem: Problem, result: str = "", **inputs: Term) -> Term:
    """Adds a problem's one node, reading these inputs, and gives its `result` as virtual.

    Its other operands keep their names, and are shared with any earlier node that has them.
    """
    [step] = problem.steps
    terms = {
        name: composer.between(operand.dims) if name == result else composer.given(name, operand)
        for name, operand in problem.operands.items()
        if name not in inputs
    } | inputs
    composer.node(step.op, {port: terms[name] for port, name in step.ports.items()}, **step.attrs)
    return terms[result or "x"]


def blend(result: Term, alpha: float, beta: float) -> Term:
    """MIOpen adds beta times the output's old values. Here those are an input of their own."""
    if not beta:
        return scaled(result, alpha)
    return scaled(result, alpha) + scaled(result.composer.given("old", Operand(result.dims)), beta)


def blended(problem: Problem, output: str, alpha: float, beta: float) -> Problem:
    if (alpha, beta) == (1, 0):
        return problem
    composer, operand = Composer(), problem.operands[output]
    composer.keep(blend(composer.given("result", operand), alpha, beta), "out", operand)
    return problem.then(composer.problem(label("blend", alpha=alpha, beta=beta)), result=output)


def positions(term: Term, axis: int) -> Term:
    return term.apply("gen_index", axis=axis)


def label(*words: str, **numbers: float) -> str:
    """With each number after its name, as an id can hold it."""
    spelt = (f"{name}{value:.9g}" for name, value in numbers.items())
    return in_id("_".join(filter(None, [*words, *spelt])))
