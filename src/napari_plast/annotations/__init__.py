"""Gene names, catalogs of compartments and published annotation files."""
