"""From files, pipes, URLs and DataFrames to chunks of Arrow columns, on threads or on Dask."""
