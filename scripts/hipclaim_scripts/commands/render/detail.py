"""What the overview gives up, step by step, to stay small."""

from typing import NamedTuple


class Detail(NamedTuple):
    named: int  # How many options or bundles one row of gaps may name; 0 for no such rows.
    engine_gaps: bool = True  # Rows of gaps for each engine, and not only for all together.
    unknown_types: int = 100
    engine_tables: bool = True


MAX_BYTES = 90_000  # Well inside the 100 KB that the docs promise.
# The page takes the first of these that keeps it small enough.
DETAILS = (
    *(Detail(named) for named in (1000, 24, 8, 3)),
    *(Detail(named, engine_gaps=False, unknown_types=25) for named in (1000, 8)),
    Detail(0, engine_gaps=False, unknown_types=10),
    Detail(0, engine_gaps=False, unknown_types=10, engine_tables=False),
)
