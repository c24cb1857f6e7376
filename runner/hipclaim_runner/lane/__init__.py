"""A lane: one engine on one target, over a selection of cases.

`run` leads. `selection` picks the cases, `pytest` hands each to a process, `rows` has a worker run
it and joins the result with `claims`, `totals` adds the rows up, and `output` writes them.
"""
