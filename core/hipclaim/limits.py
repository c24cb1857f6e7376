"""How much hipclaim takes from a file. `docs/limits.md` says how far each is from real use."""

MIB = 2**20
GIB = 2**30

MAX_FILE_BYTES = 256 * MIB
MAX_REPORT_BYTES = GIB  # Also a test log: both grow with the suite.
MAX_REPORT_LINE_CHARACTERS = 4 * MIB
MAX_NESTING = 64
MAX_SWEEP_CASES = 200_000

MAX_RANK = 8
MAX_SPAN = 2**40  # Elements from a tensor's first to its last in memory.

MAX_YAML_CHARACTERS = MIB
MAX_YAML_VALUES = 100_000  # With every alias expanded.

MAX_UNZIPPED_BYTES = 2 * GIB  # What is read from one input's zip files may expand to.
MAX_ZIP_DEPTH = 3  # A CI service zips its artifacts, even those that are zip files.
