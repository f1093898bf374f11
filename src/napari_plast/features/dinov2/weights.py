"""DINOv2's weights, which are not in the package: fetching them on request, and finding them."""

import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from napari_plast.errors import PlastError, Remedy
from napari_plast.io.atomic import write_bytes
from napari_plast.io.outputs import locate_cache

if TYPE_CHECKING:
    from napari_plast.features.dinov2.transformer import Transformer

MODEL, FILE = "facebook/dinov2-small", "model.safetensors"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
ABOUT = f"DINOv2-small (88 MB, Apache 2.0 licence) from huggingface.co/{MODEL}"


def fetch_dinov2(folder: str | Path | None = None) -> Path:
    """Put DINOv2-small into the user's cache, for the feature set ``dinov2``, and give its path.

    Parameters
    ----------
    folder
        One that holds its ``model.safetensors``. With none, that is downloaded from Hugging Face.
    """
    _require_extra()
    if folder is None and _locate().is_file() and _is_right(_locate().read_bytes()):
        return _locate()
    source = _download() if folder is None else Path(folder)
    source = source / FILE if source.is_dir() else source
    if not source.is_file():
        raise PlastError(f"There is no {source}; name the folder that holds {MODEL}'s {FILE}.")
    if not _is_right(data := source.read_bytes()):
        raise PlastError(
            f"{source} is not the {FILE} of {MODEL}: its checksum differs; download it again."
        )
    write_bytes(_locate(), data)
    return _locate()


def require_weights() -> Path:
    """Give the path of the weights. Nothing is downloaded unless the user has asked for it."""
    _require_extra()
    if not _locate().is_file():
        raise PlastError(
            f"The features dinov2 need a network that is not on this computer yet; get {ABOUT} "
            f"with {Remedy.FETCH_DINOV2}."
        )
    return _locate()


@cache
def open_transformer(path: Path) -> "Transformer":
    """Load the network, once."""
    from safetensors.numpy import load

    from napari_plast.features.dinov2.transformer import Transformer

    if not _is_right(data := path.read_bytes()):
        raise PlastError(f"{path} is damaged; get it again with {Remedy.FETCH_DINOV2}.")
    return Transformer(load(data))


def _locate() -> Path:
    return locate_cache() / "dinov2-small" / FILE


def _is_right(data: bytes) -> bool:
    return hashlib.sha256(data).hexdigest() == SHA256


def _require_extra() -> None:
    if not (find_spec("safetensors") and find_spec("huggingface_hub")):
        raise PlastError(
            "The features dinov2 are an extra; install it with pip install 'napari-plast[dinov2]'."
        )


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(MODEL, FILE))
    except OSError as error:
        raise PlastError(
            f"Cannot download {ABOUT}; check the connection, or save its {FILE} from another "
            "computer and name that folder."
        ) from error
