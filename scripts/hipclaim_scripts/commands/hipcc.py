"""`hipclaim hipcc`: build HIP programs that run on the CPU, checked."""

import sys

import click

from hipclaim_scripts.__main__ import main


@click.command(
    "hipcc",
    # With -h, click would find it in -shared.
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def command(ctx: click.Context, arguments: tuple[str, ...]) -> None:
    """Build as hipcc does, but for an emulator that runs on the CPU and checks every access.

    It takes hipcc's arguments. The code is that of the first --offload-arch, or of gfx942 with
    none; HIPCLAIM_ARCH overrides both. The same command is installed as hipclaim-hipcc, for build
    systems. Run `hipclaim setup` first.
    """
    from hipclaim_runner.devices.host.hipcc.driver import hipcc

    ctx.exit(hipcc(arguments))


def program() -> None:
    sys.argv.insert(1, "hipcc")
    main()
