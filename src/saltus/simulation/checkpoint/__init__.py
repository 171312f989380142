"""Pickles of models and Integrators, in a format that every later release reads."""
