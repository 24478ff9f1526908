"""What is on disk: finding tasks and submissions, the records and the standings."""
