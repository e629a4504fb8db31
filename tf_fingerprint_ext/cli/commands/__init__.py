"""One module for each command, with `SUMMARY`, `EXAMPLES`, `add_arguments` and `run`."""
