"""Synthetic screens with known truth."""
