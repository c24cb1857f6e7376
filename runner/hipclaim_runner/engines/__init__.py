"""Loading an engine: one module for each form in which an engine can come."""

from pathlib import Path

INCLUDE_FOLDER = Path(__file__).with_name("include")
