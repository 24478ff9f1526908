"""Builds, turns on a device, and judges on this machine or on a Ray cluster."""
