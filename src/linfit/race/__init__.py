"""Races of solvers: who runs, how they are timed and ranked, the result and its report."""
