"""Telling which channel is which."""
