"""Compilation with Numba: shared records, calls by address, linking and the disk cache."""
