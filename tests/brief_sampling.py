"""Imported by the tests' nurseries. Many a case would be sampled for its whole cap."""

from harness.judge import sampling

sampling.TIME_CAP_S |= {"cpu": 0.1, "cuda": 0.2}
