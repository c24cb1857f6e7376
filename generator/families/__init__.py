"""The project's cases, one module for each family of ops.

The quick tier has to catch faults in engines that take very little, such as packed fp32 alone.
So each op's `Plain` cases (packed, channels first, 2D) are awkward enough by themselves.
They include its least sizes, where a divisor such as `m - 1` is 0 or a shortcut is taken.
Cases that nothing can judge, or that are invalid, are kept far from plain: an engine that takes
only plain problems should not have to know about them.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from hipclaim.authoring.problem import Draft, between
from hipclaim.suite.graph_json import parse_graph

Cases = Iterator[tuple[str, Draft]]

FLOATS = ("fp32", "fp16", "bf16")


def into(folder: str, drafts: Iterable[Draft]) -> Cases:
    return ((folder, draft) for draft in drafts)


def by_ports(folder: str, drafts: Iterable[Draft], words: Mapping[str, str]) -> Cases:
    """A template has one set of tensors, so a bundle's name has a word for each optional port.

    The drafts have one node each, and `{op}` in the folder stands for its name.
    """
    for draft in drafts:
        [node] = parse_graph(draft.graph).nodes
        used = node.ports.keys() & (node.op.optional if node.op else ())
        suffix = "".join(word for port, word in words.items() if port in used)
        yield folder.format(op=node.op_name) + suffix, draft


def tiny(draft: Draft) -> Draft:
    """With a first tensor of values below any epsilon that a kernel might add or compare with."""
    values = between(-1e-20, 1e-20)
    return replace(draft, id=f"{draft.id}_tiny", metadata={"inputs": {"0": values}})
