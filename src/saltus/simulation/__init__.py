"""One path: its plan, its method, and the Integrator that steps it."""
