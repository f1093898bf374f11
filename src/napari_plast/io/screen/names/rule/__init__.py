"""The one rule for names that no instrument laid down: split them, and see which parts vary."""
