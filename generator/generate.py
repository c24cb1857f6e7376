"""Writes the project's own bundles, from the lists of cases in families/.

Each public module there has `cases()`, which gives pairs of a bundle's folder and a draft. An op
that is in none of them gets drawn cases.
"""

import pkgutil
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import click

from families._drawn import drawn_cases
from hipclaim.authoring.problem import Draft
from hipclaim.authoring.sweep import write_sweep
from hipclaim.ops.registry import built_in_ops
from hipclaim_engines.hip.ops import implemented_types

HERE = Path(__file__).parent


@click.command()
@click.argument(
    "bundles", type=click.Path(file_okay=False, path_type=Path), default=HERE.parent / "bundles"
)
def generate(bundles: Path) -> None:
    """Write the project's cases into BUNDLES, by default the repository's."""
    sweeps: defaultdict[str, list[Draft]] = defaultdict(list)
    for family in pkgutil.iter_modules([str(HERE / "families")]):
        if family.name.startswith("_"):
            continue
        for folder, draft in import_module(f"families.{family.name}").cases():
            sweeps[folder].append(draft)
    graphs = (draft.graph for drafts in sweeps.values() for draft in drafts)
    covered = {node["type"] for graph in graphs for node in graph["nodes"]}
    wanted = implemented_types() - covered
    for op in (op for op in built_in_ops() if op.type in wanted):
        for folder, draft in drawn_cases(op.name):
            sweeps[folder].append(draft)
    for folder, drafts in sorted(sweeps.items()):
        write_sweep(bundles / folder, drafts)
        click.echo(f"{len(drafts):4} {folder}")


if __name__ == "__main__":
    generate()
