"""How much hipclaim takes from a file. Each has a row in `docs/reference/limits.md`."""

MIB = 2**20
GIB = 2**30

MAX_FILE_BYTES = 256 * MIB
MAX_REPORT_BYTES = GIB  # Also a test log: both grow with the suite.
MAX_REPORT_LINE_CHARACTERS = 4 * MIB
MAX_REASON_CHARACTERS = 20_000  # A row is cut to these three.
MAX_ROW_FINDINGS = 20
MAX_FINDING_CHARACTERS = 4000  # In any one field.
MAX_NESTING = 64
MAX_SWEEP_CASES = 200_000
MAX_FOLDER_LINKS = 1000  # Followed in one walk: a few links can lead to a folder in many ways.
MAX_ADDED_PROBLEMS = 20_000  # By one `add --op`.
MAX_DRIVER_COMMANDS = 100_000  # Distinct ones, in one text.
MAX_COMMAND_WORDS = 1000  # In a log, with any prose that follows on the line.
MAX_ARGUMENT_CHARACTERS = 128 * 1024  # Of a compiler's: Linux passes none that is longer.
MAX_LOG_LINES = 5_000_000
MAX_LOG_LINE_CHARACTERS = 16 * MIB  # A notebook has each picture on one line.
MAX_TRACE_BYTES = 8 * GIB  # Unpacked.
MAX_STORED_TENSOR_BYTES = GIB  # That `add` copies into a suite.

MAX_EXPANDED_BYTES = 16 * MIB  # Of JSON, that one case puts in a template's placeholders.
MAX_GRAPH_NODES = 4096
MAX_GRAPH_TENSORS = 16_384
MAX_RANK = 8
MAX_SPAN = 2**40  # Elements from a tensor's first to its last in memory.

MAX_YAML_CHARACTERS = MIB
MAX_YAML_VALUES = 100_000  # With every alias expanded.

MAX_UNZIPPED_BYTES = 2 * GIB  # What one packed file expands to, with those within it.
MAX_ZIP_DEPTH = 3  # A CI service zips its artifacts, even those that are zip files.
