"""Second colours and spots: their measures, answers and tables."""
