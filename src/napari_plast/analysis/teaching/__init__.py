"""Learning classes of cells from a user's examples, and saying how well that went."""
