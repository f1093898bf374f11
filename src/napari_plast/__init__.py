"""Protein localization screens, from images of cells to similar proteins."""
