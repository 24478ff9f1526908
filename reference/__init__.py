"""Slow, plainly right CPU models. Each task's ref_kernel is tested against its model here."""
