"""The field on view: its layers, its edits and the tools that make them."""
