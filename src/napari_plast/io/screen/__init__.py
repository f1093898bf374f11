"""From a folder or a manifest to a list of fields."""
