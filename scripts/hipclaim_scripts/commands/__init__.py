"""One module or package for each command, with its `command`. None imports another."""
