"""Delay differential equations: the record of the past, its bounds, and steps that read it."""
