"""What can be concluded from profiles. Plain functions on tables."""
