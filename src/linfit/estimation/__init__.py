"""From summaries and rows to coefficients: the terms to keep, the penalty to use, and the solver's run."""
