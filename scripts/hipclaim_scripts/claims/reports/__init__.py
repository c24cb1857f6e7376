"""Reading lane reports and upstream's CI logs, from files, folders and packed files."""
