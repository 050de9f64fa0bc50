"""Studies: a grid of runs from one file, and the tables that compare them."""
