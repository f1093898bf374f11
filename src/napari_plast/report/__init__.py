"""Plots and the HTML report, without Qt."""
