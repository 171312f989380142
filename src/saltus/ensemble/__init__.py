"""Many paths: solve, parameter sweeps, where they run, and their results."""
