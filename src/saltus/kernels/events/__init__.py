"""Scheduled events and delayed jumps: their queue and their priorities."""
