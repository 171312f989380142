"""A path's state, and the rates, effects and output that every method shares."""
