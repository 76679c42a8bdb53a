"""The steps that users run, as Python functions; and job files, which chain them."""
