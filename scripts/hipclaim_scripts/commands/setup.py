"""`hipclaim setup`: bring the toolchain for whole HIP programs."""

from typing import TYPE_CHECKING

import click

from hipclaim.util.printing import on_terminal, say

if TYPE_CHECKING:
    from rich.progress import Progress


@click.command("setup")
@click.option("--download", is_flag=True, help="Download it even if an installed ROCm would do.")
def command(download: bool) -> None:
    """Install the compiler and headers that `hipclaim hipcc` needs, with no root.

    An installed ROCm is used if it fits. Otherwise pinned packages are downloaded into a folder of
    hipclaim's own, which HIPCLAIM_TOOLCHAIN moves. To run it again is safe, and quick.
    """
    from rich.progress import BarColumn, DownloadColumn, Progress

    from hipclaim_runner.devices.host.toolchain.setup import set_up

    with Progress(BarColumn(), DownloadColumn(), transient=True, disable=not on_terminal()) as bar:
        tools = set_up(_Display(bar).show, may_use_rocm=not download).tools
    origin = f", from the ROCm in {tools.origin}" if tools.origin else ""
    version = ".".join(map(str, tools.hip_version[:2]))
    say(f"The toolchain is ready in {tools.folder.parent}, with HIP {version}{origin}.", "green")


class _Display:
    """A line for each step, and under it a bar while a download lasts."""

    def __init__(self, bar: "Progress") -> None:
        self._bar, self._task, self._step = bar, bar.add_task("", visible=False), ""

    def show(self, step: str, received: int, size: int) -> None:
        if step != self._step:
            say(f"{step} ({max(size / 1e6, 0.1):.1f} MB)" if size else step)
        self._step = step
        self._bar.update(self._task, completed=received, total=size, visible=received < size)
