"""Goodness of fit, inference, diagnostics, Bayes and cross-validation. None knows which solver ran."""
