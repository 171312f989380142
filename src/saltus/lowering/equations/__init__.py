"""Ordinary, algebraic, delay and stochastic differential equations as tables."""
