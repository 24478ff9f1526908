"""A GPU kernel competition on your own machine. The command line is the public interface."""
