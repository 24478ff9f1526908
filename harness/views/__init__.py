"""Runs and boards as terminal tables, JSON and YAML."""
