"""Which arrays were made from 16-bit values. A view shares that with the array that it shows."""

from weakref import WeakValueDictionary

from hipclaim_reference.bounds.phases import Array

_narrow: WeakValueDictionary[int, Array] = WeakValueDictionary()


def is_narrow(values: Array) -> bool:
    return id(_owner(values)) in _narrow


def note_narrow(values: Array) -> None:
    owner = _owner(values)
    _narrow[id(owner)] = owner


def _owner(values: Array) -> Array:
    while getattr(values, "base", None) is not None:
        values = values.base
    return values
