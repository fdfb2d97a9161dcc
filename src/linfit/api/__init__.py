"""The Python API: check the arguments, call one workflow, wrap its result."""
