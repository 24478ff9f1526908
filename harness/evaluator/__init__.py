"""Requests in, events out: builds, turns on a device, and judges here or on a cluster."""
