"""What stands in the way of a run, and the choices that would settle it."""
