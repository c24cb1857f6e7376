"""`hipclaim verify`: check bundles and sidecars, with no device."""

from pathlib import Path

import click

from hipclaim.ops.registry import HOW_TO_LOAD
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import shown
from hipclaim.util.printing import counted, first_few, say
from hipclaim_scripts.claims.sidecars import rewrite_sidecars
from hipclaim_scripts.commands.verify.checks import Audit, audit
from hipclaim_scripts.commands.verify.misspelt import unknown_archs
from hipclaim_scripts.options import suite_option


@click.command("verify")
@suite_option
@click.option("--fix", is_flag=True, help="Rewrite sidecars in canonical form. No claim changes.")
def command(suite_folder: Path, fix: bool) -> None:
    """Check bundles and sidecars, with no device.

    Reports every problem, and exits 1 if there is an error. A warning does not fail it.
    """
    suite = Suite.find(suite_folder)
    found = audit(suite)
    if fix and found.not_canonical:
        rewrite_sidecars(suite, dict.fromkeys(found.not_canonical, ()))
        say(f"fixed: {shown(path)}" for path in found.not_canonical)
        found = audit(suite)
    # Errors come last, where a long log ends.
    for problem in sorted(found.problems, key=lambda problem: problem.is_error):
        say(problem.lines())
    if found.unknown_types:
        names = first_few(sorted(found.unknown_types))
        say(f"note: shapes are not checked in nodes of a type unknown to hipclaim: {names}")
        say(f"    ({HOW_TO_LOAD})")
    if archs := unknown_archs(found.listings):
        say(f"note: claims name architectures unknown to hipclaim: {first_few(sorted(archs))}")
    say(_summary(found))
    if found.errors:
        raise SystemExit(1)


def _summary(found: Audit) -> str:
    return (
        f"{counted(found.cases, 'case')} in {counted(found.bundles, 'bundle')}, "
        f"{counted(found.claims, 'claim')}: {counted(found.errors, 'error')}, "
        f"{counted(len(found.problems) - found.errors, 'warning')}."
    )
