"""Statistics and boards: pure functions of recorded runs."""
