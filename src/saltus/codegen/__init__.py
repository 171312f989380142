"""A model's own functions, as machine code: rates, Jacobians and Taylor series."""
