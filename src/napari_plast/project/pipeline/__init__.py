"""From a screen's files to its stored features and profiles."""
