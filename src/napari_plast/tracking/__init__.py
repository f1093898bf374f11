"""Following bodies through a movie: links, mended outlines, and the mothers of buds."""
