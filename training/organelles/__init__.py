"""Budding yeast in three dimensions and at true size, seen through a fluorescence microscope."""
