"""One module for each kind of source. Each describes its source as `Part` objects."""
