"""One call on the judge's clock, and the sample that it gives."""
