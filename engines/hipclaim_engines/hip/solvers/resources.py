"""What a solver may take of a GPU: blocks, shared memory and workspace."""

from hipclaim import Declined, Target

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
