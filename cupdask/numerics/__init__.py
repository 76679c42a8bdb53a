"""Arrays in, arrays out. Nothing here imports Dask, Zarr or pandas."""
