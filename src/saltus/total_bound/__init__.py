"""A caller's bound on the total rate, and sampler: their contract, checks and errors."""
