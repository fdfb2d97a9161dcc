"""The mathematics that every fit shares: summaries, the objective, and the driver that judges solvers."""
