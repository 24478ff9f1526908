"""A GPU kernel competition on your own machine. The command line and `harness.api` are public."""

__version__ = "0.2.0"
