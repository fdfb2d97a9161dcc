"""Covariances, tests, goodness of fit and diagnostics. None knows which solver ran."""
