"""Expressions as slots and cells: their layout, dependencies and windows of time."""
