"""Floating-point, interval, ball, vector and arbitrary-precision arithmetic."""
