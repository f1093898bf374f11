"""Spreading work over threads, processes or a cluster."""
