"""One fit: its steps from top to bottom, its result, its report and its pictures.

The folder is not called `fit`, since that would hide the function `linfit.fit`.
"""
