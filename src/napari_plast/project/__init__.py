"""The project folder, and running a screen into it."""
