"""Each op's references, under the name of the op's module in `hipclaim.ops`.

    NAME.py        Its `Reference`s, in `REFERENCES` by the op's name.
    NAME.hip       The GPU reference, which NAME.py launches.

An op that outgrows one file gives up the same two parts:

    NAME_fills.py  What the inputs hold.
    NAME_numpy.py  The CPU reference, and the figures that decide the bounds of both.

The three norms are thin modules over `norm`. `user` serves every op that is a formula, and
`softmax` adds a GPU reference to it. `user_bounds` and `user_fills` are for an op that states its
`Bound`; `formula_fills`, with `bands` and `user_trial`, is for one whose bound is derived.
"""
