"""Comparing a project's samples between conditions."""
