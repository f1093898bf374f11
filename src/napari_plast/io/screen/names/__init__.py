"""What files' names say: patterns, instruments' layouts, and the rule for plain names."""
