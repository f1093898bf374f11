"""Listing a screen's files, and gathering them into fields."""
