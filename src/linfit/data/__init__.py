"""From files to float64 blocks: sources, dialects, column types and the design."""
