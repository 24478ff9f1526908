"""Whether an output is right, and whether a task can tell."""
