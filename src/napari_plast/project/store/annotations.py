"""The gene names and the catalog of a project, and what the user has changed in that catalog."""

import json
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from napari_plast.annotations.catalog import Catalog
from napari_plast.annotations.index import ProteinIndex
from napari_plast.annotations.names import GeneNames
from napari_plast.errors import PlastError
from napari_plast.io.atomic import write_bytes
from napari_plast.project.digests import digest_bytes
from napari_plast.project.store.locks import holding
from napari_plast.project.store.stamps import stamp_file

Value = TypeVar("Value")


class JsonFile(Generic[Value]):
    """A JSON file that is read again only if it changed. Every earlier version is kept."""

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
            except (OSError, ValueError, TypeError, AttributeError, KeyError) as error:
                raise PlastError(f"Cannot read {self._path}: {error}.") from error
        return self._held[1]

    def write(self, value: Value) -> None:
        """Replace the value."""
        data = json.dumps(self._encode(value), indent=1).encode()
        before = self._path.read_bytes() if self._path.is_file() else b""
        if data == before:
            return
        if before:
            name = f"{self._path.stem}-{time.strftime('%Y%m%d-%H%M%S')}-{digest_bytes(before)[:6]}"
            write_bytes(self._path.parent / "history" / f"{name}.json", before)
        write_bytes(self._path, data)
        self._held = None

    def update(self, change: Callable[[Value], Value]) -> None:
        """Change the value as it is now, so that two windows keep each other's changes."""
        with holding(self._path.with_name(".edit.lock"), f"{self._path} is in use; try again.", 10):
            self._held = None
            self.write(change(self.read()))


class Annotations:
    """The catalog, and the user's changes to it, which are kept apart to outlast a new one.

    Attributes
    ----------
    given
        The catalog under its own names, so that it also covers proteins that are added later.
    markers
        For each compartment that the user has edited, the proteins that they listed for it.
    reviews
        By protein, the label that it had (``was``) and the one that the user chose (``is``).
    """

    def __init__(self, folder: Path) -> None:
        self.names = JsonFile(folder / "names.json", GeneNames, lambda names: names.genes)
        self.given = JsonFile(folder / "catalog.json", _decode_catalog, _encode_catalog)
        self.markers: JsonFile[dict[str, list[str]]] = JsonFile(folder / "markers.json", dict, dict)
        self.reviews: JsonFile[dict[str, dict[str, str]]] = JsonFile(
            folder / "reviews.json", _decode_reviews, dict
        )
        self._held: tuple[object, Catalog] | None = None

    def read_catalog(self, given: Catalog | None = None, reviewed: bool = True) -> Catalog:
        """Give the catalog in use: the stored one or ``given``, with the user's changes."""
        state = (
            self.given.read() if given is None else given,
            self.markers.read(),
            self.reviews.read() if reviewed else {},
            self.names.read(),
        )
        held = self._held
        if held is None or held[0] != state:
            held = self._held = state, _apply_changes(*state)
        return held[1]

    def set_markers(self, compartment: str, proteins: Collection[str]) -> None:
        """List a compartment's proteins, which overrules earlier reviews; none removes it."""

        def overrule(protein: str, review: dict[str, str]) -> dict[str, str]:
            if protein in proteins and review["was"] == compartment:
                return review | {"is": compartment}
            if protein not in proteins and review["is"] == compartment != review["was"]:
                return review | {"is": ""}
            return review

        self.markers.update(lambda markers: markers | {compartment: sorted(proteins)})
        if self.reviews.read():
            self.reviews.update(lambda reviews: {p: overrule(p, r) for p, r in reviews.items()})


def _apply_changes(
    catalog: Catalog,
    markers: Mapping[str, Collection[str]],
    reviews: Mapping[str, Mapping[str, str]],
    names: GeneNames,
) -> Catalog:
    moves = {
        protein: review for protein, review in reviews.items() if review["was"] != review["is"]
    }
    if not markers and not moves:
        return catalog
    members = catalog.members | {name: frozenset(listed) for name, listed in markers.items()}
    listed = frozenset().union(*(members.get(move["was"], ()) for move in moves.values()))
    spellings = ProteinIndex(list(moves), names).match(listed, catalog.names).proteins
    for protein, move in moves.items():
        before = members.get(move["was"], frozenset())
        # A review that moved a protein out of "ER" is ignored by a catalog that has it elsewhere.
        if own := {name for name in before if protein in spellings.get(name, ())}:
            members[move["was"]] = before - own
            members[move["is"]] = members.get(move["is"], frozenset()) | {protein}
    return replace(catalog, members={name: some for name, some in members.items() if name and some})


def _decode_reviews(stored: dict[str, Any]) -> dict[str, dict[str, str]]:
    return {name: {"was": review["was"], "is": review["is"]} for name, review in stored.items()}


def _decode_catalog(stored: dict[str, Any]) -> Catalog:
    members = {name: frozenset(listed) for name, listed in stored.get("members", {}).items()}
    return Catalog(members, GeneNames(stored.get("names", {})), frozenset(stored.get("unsure", ())))


def _encode_catalog(catalog: Catalog) -> dict[str, Any]:
    members = {name: sorted(listed) for name, listed in catalog.members.items()}
    return {"members": members, "unsure": sorted(catalog.unsure), "names": catalog.names.genes}
