"""Which protein and condition each field shows."""
