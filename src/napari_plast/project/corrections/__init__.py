"""What the user puts right by hand: outlines, verdicts on cells, and pixel sizes."""
