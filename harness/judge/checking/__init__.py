"""Whether an output is right, and whether a task's check can tell right from wrong."""
