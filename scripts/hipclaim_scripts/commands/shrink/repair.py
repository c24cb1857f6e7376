"""Making a graph valid again after some of its numbers changed, with only each op's `check`."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from hipclaim.authoring.resizing import Knob, Numbers
from hipclaim.graph.graph import Graph
from hipclaim.graph.node import Node, WrongDims
from hipclaim.util.errors import FieldError
from hipclaim_scripts.commands.shrink.sketch import Sketch, refusal

_GUESSES_FOR_A_NODE = 16


def repaired(sketch: Sketch, changes: Numbers) -> Sketch | None:
    """A valid sketch with these changes, and any others that they force."""
    guesses = islice(_explored(sketch, changes), _GUESSES_FOR_A_NODE * len(sketch.base.nodes))
    try:
        return next((guess for guess in guesses if guess and is_valid(guess.graph)), None)
    except FieldError:  # An attribute left the range that its type allows.
        return None


def is_valid(graph: Graph) -> bool:
    """Elements of an output that share an address would make any engine look wrong."""
    return graph.contradiction() is None and all(tensor.nested for tensor in graph.outputs)


def _explored(sketch: Sketch, changes: Numbers) -> Iterator[Sketch | None]:
    """Depth first. Gives None for each guess that is refused, so that those can be counted."""
    guess = sketch.changed(changes)
    if objection := guess.objection():
        remedies = list(_remedies(sketch, changes, *objection))
    elif left_behind := _left_behind(sketch, changes):
        remedies = [left_behind]
    else:
        yield guess
        return
    yield None
    for more in remedies:
        if more and not more.keys() & changes.keys():
            yield from _explored(sketch, {**changes, **more})


def _remedies(sketch: Sketch, changes: Numbers, node: Node, error: Exception) -> Iterator[Numbers]:
    """What the op asks for; else, sizes that were equal to a changed one go along with it."""
    if isinstance(error, WrongDims) and min(error.wanted, default=0) > 0:
        dims = next(tensor.dims for tensor in node.ports.values() if tensor.uid == error.uid)
        if len(dims) == len(error.wanted):
            pairs = enumerate(zip(dims, error.wanted, strict=True))
            yield {Knob("size", error.uid, axis): new for axis, (old, new) in pairs if old != new}
    links = list(_links(sketch, changes, node))
    aligned = {link.follower: changes[link.leader] for link in links if link.aligned}
    every = {link.follower: changes[link.leader] for link in links}
    outputs = {tensor.uid for tensor in node.outputs.values()}
    written = {knob: size for knob, size in aligned.items() if knob.owner in outputs}
    guesses = [written, aligned, every, *({knob: size} for knob, size in every.items())]
    yield from (guess for at, guess in enumerate(guesses) if guess not in guesses[:at])


def _left_behind(sketch: Sketch, changes: Numbers) -> Numbers:
    """Sizes that an op lets part, but that were equal and so must stay equal.

    Parting them makes a broadcast, or groups, that the case never had: another problem, for
    which the engine may have another fault.
    """
    tensors = sketch.graph.tensors
    for position, node in enumerate(sketch.graph.nodes):
        for follower, leader, aligned in _links(sketch, changes, node):
            # A bias need not grow with an output: it was broadcast already.
            alike = tensors[follower.owner].dims == tensors[leader.owner].dims
            growth = changes[leader] - sketch.numbers[leader]
            if aligned and (growth < 0 or (growth > 0 and alike)):
                others = {knob: number for knob, number in changes.items() if knob != leader}
                if refusal(sketch.changed(others).graph.nodes[position]) is None:
                    return {follower: changes[leader]}
    return {}


class _Link(NamedTuple):
    follower: Knob
    leader: Knob
    aligned: bool  # They are on one axis, counted from the last.


def _links(sketch: Sketch, changes: Numbers, node: Node) -> Iterator[_Link]:
    """Each unchanged size of the node's tensors, with each changed one that it was equal to."""
    ranks = {tensor.uid: len(tensor.dims) for tensor in node.ports.values()}
    axes = {k: k.axis - ranks[k.owner] for k in sketch.knobs("size") if k.owner in ranks}
    for leader in (knob for knob in axes if knob in changes):
        for follower in (knob for knob in axes if knob not in changes):
            if sketch.numbers[follower] == sketch.numbers[leader]:
                yield _Link(follower, leader, axes[follower] == axes[leader])
