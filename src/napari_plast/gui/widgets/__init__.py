"""Tables, forms, galleries and plots that the panels share."""
