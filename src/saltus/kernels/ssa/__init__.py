"""Exact methods. Most are aggregators, which choose the next jump among constant rates: see `loop.py`."""
