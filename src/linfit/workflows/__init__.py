"""fit, compare and predict, as the command line and the Python API both call them."""
