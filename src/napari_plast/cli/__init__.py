"""The plast command."""
