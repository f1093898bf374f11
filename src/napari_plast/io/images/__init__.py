"""Images and masks: their formats, and reading them as planes."""
