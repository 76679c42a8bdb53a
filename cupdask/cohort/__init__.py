"""The cohort: a Zarr store of samples and their evidence. docs/formats.md specifies it."""
