"""Every option, declared once for both the command line and the Python API."""
