"""What is measured of each cell.

Our measures register as a plugin's do. They run once a cell and must cost less than its training,
so they build no xarray objects and keep what depends only on the data. They import the metrics
when they run, since checking a config needs only their names.
"""
