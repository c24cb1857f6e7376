"""`hipclaim hipcc`: build HIP programs that run on the CPU, checked."""

import sys

import click

from hipclaim_scripts.__main__ import main


class _Verbatim(click.Command):
    """Click would find its -h in -shared."""

    ignore_unknown_options = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        asks_for_help = args[:1] in (["-h"], ["--help"])
        return super().parse_args(ctx, args[:1] if asks_for_help else ["--", *args])


@click.command("hipcc", cls=_Verbatim)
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
