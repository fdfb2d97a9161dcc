"""From options, formulas and conditions to the rows and columns of the model matrix."""
