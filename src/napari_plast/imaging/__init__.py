"""From a field's pixels to its cells. Plain functions on arrays."""
