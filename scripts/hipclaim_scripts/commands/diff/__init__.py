"""`hipclaim diff`: what has become of claims and cases since a git revision."""

from pathlib import Path

import click

from hipclaim.suite.suite import Suite
from hipclaim.util.errors import HipclaimError
from hipclaim.util.printing import say
from hipclaim_scripts.commands.diff.changes import changes_since
from hipclaim_scripts.commands.diff.summary import summary
from hipclaim_scripts.commands.diff.trees import Commit
from hipclaim_scripts.options import suite_option


@click.command("diff")
@click.argument("ref")
@suite_option
@click.option(
    "--fail-on-loss", is_flag=True, help="Exit 1 if a claim is lost, or no lane checks it any more."
)
def command(ref: str, suite_folder: Path, fail_on_loss: bool) -> None:
    """Show the claims and cases gained and lost since a git revision, as Markdown.

    Compares the working tree with REF. Exits 2 if something that could not be compared might
    hide a lost claim.
    """
    suite = Suite.find(suite_folder)
    commit = Commit(suite.root, ref)
    changes = changes_since(commit, suite)
    say(summary(changes, ref, commit.id))
    if fail_on_loss and changes.count_lost():
        raise SystemExit(1)
    if changes.may_hide_loss:
        raise HipclaimError("could not tell whether every claim was kept: see 'Not compared'")
