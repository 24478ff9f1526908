"""A call on the judge's clock, and the samples that make a case's time."""
