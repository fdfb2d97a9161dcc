"""Fixed effects that are absorbed: subtracted from every column, and never given columns of their own."""
