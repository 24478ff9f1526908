"""Reading a task's files, with one adapter for each format that is not ours."""
