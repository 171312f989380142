"""Where paths run: threads, a Dask cluster, a GPU, or arbitrary precision."""
