"""The gene names and the catalog that are kept with a project."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

from napari_plast.annotations.catalog import Catalog
from napari_plast.annotations.names import GeneNames
from napari_plast.errors import PlastError
from napari_plast.io.atomic import replacing
from napari_plast.project.store.stamps import stamp_file

Value = TypeVar("Value")


class KeptFile(Generic[Value]):
    """A JSON file that is read again only if it changed, and keeps the version before."""

    def __init__(
        self, path: Path, decode: Callable[[Any], Value], encode: Callable[[Value], Any]
    ) -> None:
        self._path, self._decode, self._encode = path, decode, encode
        self._held: tuple[tuple[int, int], Value] | None = None

    def read(self) -> Value:
        """Give the value; an empty one if there is no file."""
        stamp = stamp_file(self._path)
        if self._held is None or self._held[0] != stamp:
            try:
                stored = json.loads(self._path.read_bytes()) if self._path.is_file() else {}
                self._held = stamp, self._decode(stored)
            except (OSError, ValueError, TypeError, AttributeError) as error:
                raise PlastError(f"Cannot read {self._path}: {error}.") from error
        return self._held[1]

    def write(self, value: Value) -> None:
        """Replace the value."""
        data = json.dumps(self._encode(value), indent=1).encode()
        before = self._path.read_bytes() if self._path.is_file() else b""
        if data == before:
            return
        for path, content in (
            (self._path.with_suffix(".previous.json"), before),
            (self._path, data),
        ):
            if content:
                with replacing(path) as draft:
                    draft.write_bytes(content)
        self._held = None


def keep_names(folder: Path) -> KeptFile[GeneNames]:
    """The gene names."""
    return KeptFile(folder / "names.json", GeneNames, lambda names: names.genes)


def keep_catalog(folder: Path) -> KeptFile[Catalog]:
    """The catalog, under its own names, so that it also covers proteins that are added later."""

    def decode(stored: dict[str, Any]) -> Catalog:
        members = {name: frozenset(listed) for name, listed in stored.get("members", {}).items()}
        return Catalog(
            members, GeneNames(stored.get("names", {})), frozenset(stored.get("unsure", ()))
        )

    def encode(catalog: Catalog) -> dict[str, Any]:
        members = {name: sorted(listed) for name, listed in catalog.members.items()}
        return {"members": members, "unsure": sorted(catalog.unsure), "names": catalog.names.genes}

    return KeptFile(folder / "catalog.json", decode, encode)


def keep_records(folder: Path, name: str) -> KeptFile[dict[str, Any]]:
    """Plain values by protein."""
    return KeptFile(folder / f"{name}.json", dict, dict)
