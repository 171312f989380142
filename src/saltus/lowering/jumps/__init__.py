"""Jumps and events as channels and actions."""
