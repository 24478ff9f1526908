"""The untrusted side: loads one submission and calls it when the judge says so."""
