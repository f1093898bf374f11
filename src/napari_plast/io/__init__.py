"""Reading and writing users' files: images, masks, tables and the layout of a screen."""
