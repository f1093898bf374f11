"""What a run is asked to do, and which of the project's folders it means."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from napari_plast.errors import PlastError, Remedy
from napari_plast.model import Role
from napari_plast.phrases import list_some
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.image_folders import ImageFolder, find_folder
from napari_plast.settings import FOLDER_OPTIONS, Settings

if TYPE_CHECKING:
    from napari_plast.annotations.catalog import Catalog
    from napari_plast.annotations.names import GeneNames


class WouldDropResultsError(PlastError):
    """A run was refused, and the project is as it was. ``add`` or ``replace`` would let it pass."""


@dataclass(frozen=True, eq=False)
class Request:
    """What a run or an import is given.

    Attributes
    ----------
    settings
        Those that the project's folders share, with the source's own options.
    condition
        Of all these fields; None keeps the folder's.
    catalog, names
        None keeps the project's. ``made_from`` are the files that they were read from.
    add, replace
        Whether what the project holds stays beside the new fields, or is dropped on purpose. If
        the project has the source already, ``replace`` drops only what that now lacks.
    drop
        Folders or manifests to take out of the project. One that the project has twice, as at two
        time points, goes wholly, unless it is named with a condition: ``movie [before]``.
    """

    source: Path
    settings: Settings
    condition: str | None = None
    catalog: "Catalog | None" = None
    names: "GeneNames | None" = None
    made_from: Sequence[Path] = ()
    add: bool = False
    replace: bool = False
    drop: Sequence[Path] = ()

    def __post_init__(self) -> None:
        if self.add and self.replace:
            raise PlastError(f"Give either {Remedy.ADD} or {Remedy.REPLACE}, not both.")

    def select_guarded(
        self, records: Sequence[FieldRecord], folders: Sequence[ImageFolder]
    ) -> list[FieldRecord]:
        """Give the fields that it must not lose: those of the folders that it does not replace."""
        guarded = {f.number for f in folders if not (self.replace and f.path == self.source)}
        return [record for record in records if record.folder in guarded]


def place_request(
    request: Request, known: Sequence[ImageFolder]
) -> tuple[list[ImageFolder], ImageFolder]:
    """Give a project's folders after a run, and among them the one that the run names.

    The others get the run's shared settings, and keep their own options.
    """
    names = {one.number: {one.path, Path(f"{one.path} [{one.condition}]")} for one in known}
    if unknown := set(request.drop).difference(*names.values()):
        has = list_some([str(one.path) for one in known])
        raise PlastError(f"{min(unknown)} is not one of the project's folders, which are {has}.")
    others = [
        replace(one, settings=request.settings.with_folder_options(one.settings))
        for one in known
        if names[one.number].isdisjoint(request.drop)
    ]
    same = find_folder(others, request.source, request.add, request.condition)
    if request.replace and (same is None or same.path != request.source):
        same, others = None, []
    elif same is None and others and not request.add:
        # It may hold the first folder's images, converted or listed in a manifest. If it does not,
        # `acceptance` refuses the run.
        same = others[0]
    elif same is not None and _is_second_reading(request, same):
        same = None
    number = max((one.number + 1 for one in known), default=0)
    named = same or ImageFolder(
        request.source, request.settings, number, _choose_prefix(others, request.source)
    )
    # A parent folder does not take over its sub-folder's condition, since it holds others too.
    kept = "" if request.source in named.path.parents else named.condition
    condition = kept if request.condition is None else request.condition.strip()
    named = replace(named, path=request.source, settings=request.settings, condition=condition)
    if same is None:
        return [*others, named], named

    def follow(one: ImageFolder) -> ImageFolder:
        """Move another reading of the same path too. With no condition given, change it too."""
        if one.path != same.path:
            return one
        if request.condition is None:
            one = replace(one, settings=_change_alike(one.settings, same.settings, named.settings))
        return replace(one, path=named.path)

    return [named if one.number == named.number else follow(one) for one in others], named


def _change_alike(own: Settings, before: Settings, after: Settings) -> Settings:
    """Give ``own`` the new values of the options that it had in common with ``before``."""
    for section in FOLDER_OPTIONS:
        mine, old, new = (dict(getattr(one, section)) for one in (own, before, after))
        own = own.with_changes(section, **{n: new[n] for n in mine if mine[n] == old[n]})
    return own


def _choose_prefix(others: Sequence[ImageFolder], source: Path) -> str:
    """Give what tells a new folder's fields' ids from those of the ``others``."""
    is_unnamed = source.is_file() and source.stem.casefold() == "manifest"
    name = source.parent.name if is_unnamed else source.stem if source.is_file() else source.name
    names = (f"{name}/" if n == 1 else f"{name}-{n}/" for n in count(1))
    return next(one for one in names if all(f.prefix != one for f in others)) if others else ""


def _is_second_reading(request: Request, held: ImageFolder) -> bool:
    """Tell whether a folder is added again, at another time point, plane or signal channel.

    A run that does not say whether to add or to replace is refused, since it would replace.
    """
    new, old = (
        (one.read.time, one.read.z, one.input.channels.get(Role.SIGNAL))
        for one in (request.settings, held.settings)
    )
    given = held.condition if request.condition is None else request.condition.strip()
    is_other_condition = given.casefold() != held.condition.casefold()
    if new == old or request.replace:
        return False
    if request.add and not is_other_condition and request.condition is None and new[0] != old[0]:
        raise PlastError(
            f"The project has {held.path} at another time point; give this one a "
            f"{Remedy.CONDITION} of its own, or run it without adding, to measure it in the "
            "place of the other."
        )
    if not request.add and is_other_condition and given and held.condition:
        raise WouldDropResultsError(
            f"The project has other planes of {held.path} as the condition {held.condition}, so "
            f"nothing was changed; give {Remedy.ADD} to keep both, or {Remedy.REPLACE} to measure "
            "these instead.",
        )
    return request.add and is_other_condition
