"""Sizes past which linfit refuses an input, before it allocates memory for it."""

TERMS = 5_000
PENALISED_TERMS = 50_000
LEVELS = 5_000
ABSORBED_LEVELS = 10_000_000
COLUMNS = 50_000
GROUPS = 200_000
GROUP_CELLS = 250_000_000  # groups × terms², or clusters × terms: 2 GB of summaries
COMPARED_LEVELS = 50
GRID_POINTS = 1_000_000
DERIVED_DEPTH = 8
DEGREE = 30
SPLINE_DF = 200
FOLDS = 10_000
LINE_BYTES = 16 << 20
FORMULA_CHARACTERS = 20_000
FORMULA_NESTING = 40
MODEL_BYTES = 1 << 30
DENSE_BYTES = 2 << 30  # of a sparse file, once its zeros are written out
SIMULATED_CELLS = 50_000_000  # of a problem in a suite
WORKBOOK_BYTES = 2 << 30  # unpacked
MAGNITUDE = 1e140  # sums of squares must stay inside the range of a double
ROWS_PER_LOGISTIC_LEVEL = 20  # below which an effect for each level biases a logistic fit by over 5%
FREQUENCY = 1e12
REPEATED_CELLS = 50_000_000  # of one chunk, once --frequency has repeated its rows
