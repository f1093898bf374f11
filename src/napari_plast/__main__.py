"""``python -m napari_plast`` is the ``plast`` command."""

from napari_plast.cli import main

if __name__ == "__main__":
    main()
