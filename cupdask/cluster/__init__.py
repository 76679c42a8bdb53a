"""Where tasks run: profiles, the connection to Dask workers, and map-reduce over row blocks."""
