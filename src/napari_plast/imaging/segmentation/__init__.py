"""Finding the bodies of cells in a field."""
