"""Classes of cells that the user teaches: the examples, what is learnt, and its uses."""
