"""The static site that `harness report` writes. docs/report.md describes it."""
