"""A slip in a solver is an error: it must not take the solver out of those that are verified."""

import math

import pytest

from hipclaim import Declined, Solver, SolverEngine, Target
from hipclaim.util.errors import HipclaimError
from support.graphs import abs_json, graph_of

GRAPH, TARGET = graph_of(abs_json()), Target("gfx942", "linux", 64)


class Sound(Solver):
    name, id = "sound", 1

    def check(self, graph, target):
        pass

    def estimate(self, graph, target):
        return 1

    def build(self, graph, device, parameters):
        return print


class WithOwnInit(SolverEngine):
    def __init__(self, second):
        self.all_solvers = (Sound(), second)


def other(**members):
    return type("Other", (Sound,), {"name": "other", "id": 2} | members)()


def decline(*arguments):
    raise Declined("no")


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (other(name="sound"), "share 'sound'"),
        (other(id=1), "share 1"),
        (other(id="2"), "an integer"),
        (other(name="a,b"), "no comma"),
        (Sound, "instances of Solver"),
        (other(check=lambda *_: False), "other: check returned False"),
        (other(estimate=lambda *_: None), "other: estimate must return seconds"),
        (other(estimate=lambda *_: math.nan), "other: estimate must return seconds"),
        (other(estimate=decline), "only check may decline"),
    ],
)
def test_a_slip_is_an_error(second, words):
    with pytest.raises((HipclaimError, TypeError), match=words):
        WithOwnInit(second).solvers(GRAPH, TARGET)


def test_check_stops_at_the_first_solver_that_applies():
    WithOwnInit(other(check=lambda *_: pytest.fail("it was asked"))).check(GRAPH, TARGET)


def test_a_named_solver_that_does_not_apply_is_not_built(host):
    engine = WithOwnInit(other(check=decline))
    assert engine.build(GRAPH, host, "sound").solver == "sound"
    with pytest.raises(Declined, match="other does not apply"):
        engine.build(GRAPH, host, "other")
