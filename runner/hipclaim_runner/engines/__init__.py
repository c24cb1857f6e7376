"""Loading an engine: one module for each form in which an engine can come."""

from pathlib import Path

INCLUDE_FOLDER = Path(__file__).with_name("include")
# What tells a line of a plug-in's log from the rest of a worker's output.
LOG_PREFIX = "hipclaim: plug-in log: "
