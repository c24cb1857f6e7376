"""What a solver may take of a GPU: blocks, shared memory and workspace."""

from hipclaim import Buffer, Declined, Device, Target
from hipclaim_engines.hip.launch import INCLUDE, Launch, source_beside

_MOST_WORKSPACE_BYTES = 2**30
# What CUDA gives a kernel that does not ask for more.
_MOST_SHARED_BYTES = 48 * 1024


def shared_limit(target: Target) -> int:
    return min(target.max_shared_bytes, _MOST_SHARED_BYTES)


def check_launch(target: Target, blocks: int, threads: int, shared_bytes: int) -> None:
    if threads > min(target.max_block_threads, target.max_block[0]):
        raise Declined(f"the target has no blocks of {threads} threads")
    if blocks > target.max_grid[0] or blocks * threads >= 2**32:
        raise Declined(f"{blocks} blocks are too many for one launch")
    if shared_bytes > shared_limit(target):
        raise Declined(f"a tile needs {shared_bytes} bytes of shared memory")


def check_workspace(nbytes: int) -> None:
    if nbytes > _MOST_WORKSPACE_BYTES:
        raise Declined("a workspace of more than 1 GiB")


def tiled_launch(
    device: Device, module_file: str, name: str, blocks: int, threads: int, shared_bytes: int = 0
) -> Launch:
    """A launch, with a block for each tile, of a kernel in the .hip file beside a module."""
    kernel = device.compile(source_beside(module_file), {}, [INCLUDE]).kernel(name)
    return lambda args: kernel.launch((blocks,), (threads,), args, shared_bytes)


def parts_of(workspace: Buffer, sizes: tuple[int, ...]) -> list[Buffer]:
    return [Buffer(workspace.address + sum(sizes[:at]), size) for at, size in enumerate(sizes)]
