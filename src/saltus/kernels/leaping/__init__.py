"""Tau-leaping: many jumps in one approximate step."""
