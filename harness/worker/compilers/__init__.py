"""Faster builds of torch extensions. These run as scripts under ninja, on the standard library alone."""
