"""Movies: the tracks of their cells, the edits of those, and measures over time."""
