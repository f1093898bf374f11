"""What a project keeps on disk. Only `napari_plast.project` may import it."""
