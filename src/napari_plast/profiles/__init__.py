"""One unit vector per protein; searching and mapping by it."""
