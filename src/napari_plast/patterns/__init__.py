"""Naming a protein's compartment from its image alone, by networks trained on simulated yeast."""
