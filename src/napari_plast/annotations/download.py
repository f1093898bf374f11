"""Fetching the yeast gene names and catalog into the user's cache."""

from pathlib import Path

import pooch

from napari_plast.annotations.formats import Format, open_annotations
from napari_plast.errors import PlastError
from napari_plast.io.atomic import replacing
from napari_plast.io.outputs import locate_cache

_NAMES = "SGD_features.tab"
_CATALOG = "allOrfData.txt"
_GO_SLIM = "go_slim_mapping.tab"
_SOURCES = {
    _NAMES: (
        "http://sgd-archive.yeastgenome.org/curation/chromosomal_feature",
        Format.SGD_FEATURES,
    ),
    _CATALOG: ("https://yeastgfp.yeastgenome.org", Format.YEAST_GFP),
    _GO_SLIM: ("http://sgd-archive.yeastgenome.org/curation/literature", Format.GO_SLIM),
}
_TIMEOUT_SECONDS = 30


def download_annotations(refresh: bool = False, mirror: str | None = None) -> list[Path]:
    """Fetch the yeast gene names, the GFP collection's catalog and the GO Slim mapping.

    Parameters
    ----------
    refresh
        Fetch them even if the cache has them. A failed download leaves the old copy.
    mirror
        The address of a folder that holds the three files, in place of their publishers'.
    """
    paths = []
    for name, (folder, expected) in _SOURCES.items():
        path = locate_cache() / name
        if refresh or not path.is_file():
            _fetch(f"{(mirror or folder).rstrip('/')}/{name}", path, expected)
        paths.append(path)
    return paths


def _fetch(address: str, path: Path, expected: Format) -> None:
    way_out = f"check the connection, or save that file as {path} yourself"
    with replacing(path) as draft:
        try:
            pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(address, str(draft), None)
        except OSError as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"the server answered {status}" if status else "the server cannot be reached"
            raise PlastError(f"Cannot download {address}: {cause}; {way_out}.") from error
        # The publishers update these files, so there is no checksum to hold them to. This check
        # keeps a network's login page out of the cache.
        try:
            is_expected = open_annotations(draft).format is expected
        except PlastError:
            is_expected = False
        if not is_expected:
            raise PlastError(f"What came from {address} is not {expected.value}; {way_out}.")
