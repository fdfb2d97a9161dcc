"""What solvers minimise: losses, penalties and constraints, and the proof of how near the minimum a point is."""
