"""Where a project's proteins are, and which are alike."""
