"""A suite for the engine with toy solvers."""

from pathlib import Path

from hipclaim.engine.tuning import Tuned, update
from hipclaim.graph.identity import problem_text
from support.claims import hipclaim
from support.graphs import abs_json, graph_of, write_abs_sweep
from support.lanes import SWEEP, write_claims
from support.paths import TEST_ENGINES


class Toys:
    """A suite in the current folder, with the case nN for each length N."""

    engine = str(TEST_ENGINES / "toy" / "engine.py")
    store = Path("tuning.jsonl")

    def __init__(self):
        write_abs_sweep(Path(), SWEEP, {f"n{n}": ((n,), "float") for n in (8, 9, 11, 13, 128)})

    def hipclaim(self, *arguments, engine="Engine"):
        return hipclaim(*arguments, "--engine", f"{self.engine}:{engine}")

    def claim(self, cases, *archs):
        write_claims(Path(), "TOY", cases, *archs)

    def remember(self, length, solver, id, parameters, seconds, arch="host-wave64"):
        problem = problem_text(graph_of(abs_json((length,))))
        entry = Tuned("TOY", arch, "linux", problem, solver, id, parameters, seconds)
        update(self.store, lambda old: False, [entry])
