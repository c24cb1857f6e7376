"""An engine with a solver for each of the tiled matmul's shapes, for `--solver all`."""

from hipclaim import Declined, SolverEngine
from hipclaim_engines.hip.solvers import matmul_tiled as tiled


def solver_for(base, number, shape):
    class Forced(base):
        name, id = f"{base.name}_{'x'.join(map(str, shape))}", 100 * base.id + number

        def check_problem(self, node, target):
            super().check_problem(node, target)
            large = tiled._shapes(target) if tiled._Problem(node).is_direct else ()
            if shape not in (*large, tiled._SMALL, tiled._THIN):
                raise Declined("a shape for other targets or layouts")

        def default(self, node, target):
            return tiled._parameters((shape, 3 if node.ports["c"].dims[-2] % 2 else 1))

    return Forced()


class Engine(SolverEngine):
    name = "EVERY_MATMUL_SHAPE"
    all_solvers = tuple(
        solver_for(type(solver), number, shape)
        for solver in tiled.SOLVERS
        for number, shape in enumerate(
            (*tiled._NVIDIA_SHAPES, *tiled._AMD_SHAPES, tiled._SMALL, tiled._THIN)
        )
    )
