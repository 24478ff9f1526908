"""The record of a run, errors and text: what every other folder uses."""
