"""Model to Program: slots, cells, channels and dependency tables."""
