"""`hipclaim include-dir`: where the header for compiled libraries is."""

import click

from hipclaim_runner.engines import INCLUDE_FOLDER


@click.command("include-dir")
def command() -> None:
    """Print the folder of hipclaim_engine.h, the header for an engine in a shared library."""
    click.echo(INCLUDE_FOLDER)
