"""The docks' tabs."""
