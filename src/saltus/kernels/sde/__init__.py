"""Stochastic differential equations: their Wiener processes, their steps, and their values within a step."""
