"""Bounds on rates and conditions over a window of time, and event location."""
