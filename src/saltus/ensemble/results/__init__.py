"""Results as an xarray Dataset or a Zarr store: values, statistics and firings."""
