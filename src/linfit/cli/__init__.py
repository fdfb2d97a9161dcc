"""The command line: parse, call one workflow, render. NumPy loads only when a command runs."""
