"""What leaves a project: tables, pictures of cells, its summary and its methods."""
