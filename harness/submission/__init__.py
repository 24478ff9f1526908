"""Reading a submission's files, and what they declare."""
