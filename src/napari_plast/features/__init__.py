"""Numbers that describe where the signal lies in a cell or a field."""
