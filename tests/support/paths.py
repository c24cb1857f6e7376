"""Where the tests find the project, and the engines that were written for them."""

from pathlib import Path

PROJECT = Path(__file__).parents[2]
TEST_ENGINES = Path(__file__).with_name("engines")
