"""Saving corrections, going back in their history, and those that are set aside."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

import pandas as pd

from napari_plast.errors import PlastError
from napari_plast.imaging.outlines import Outlines
from napari_plast.model import Role
from napari_plast.phrases import list_some
from napari_plast.project.pipeline.refresh import find_correction
from napari_plast.project.store import edits as parts
from napari_plast.project.store import format_1_corrections as format_1
from napari_plast.project.store.corrections import Correction, Edit, Part, Version
from napari_plast.project.store.store import Store

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView


class UnseenCorrectionError(PlastError):
    """A save was refused, because the field was corrected elsewhere since it was looked at."""

    def __init__(self, field_id: str) -> None:
        super().__init__(
            f"{field_id} was corrected elsewhere since you looked at it, so this edit was not "
            "saved; look at the field again, and repeat the edit."
        )


def save_outlines(store: Store, view: "FieldView", outlines: Outlines | None) -> "FieldView":
    """Save what differs from a view's outlines; with None, go back to the automatic ones."""
    shown, automatic = _require_outlines(view)
    if outlines is None:
        edits = {part: Edit(last.pixels) for part, last in view.correction.in_use.items()}
        return _save(store, view, edits)
    for plane in (outlines.bodies, outlines.nuclei):
        if plane is not None and plane.shape != shown.bodies.shape:
            raise PlastError(
                f"These outlines have the shape {plane.shape} and the field's images "
                f"{shown.bodies.shape}; give outlines drawn on these images."
            )
        if plane is not None and (
            plane.dtype.kind not in "iub" or not 0 <= plane.min() <= plane.max() < 2**31
        ):
            raise PlastError("Outlines must hold 0 for the background, and whole positive numbers.")
    edits = parts.list_edits(outlines, shown, automatic, view.pixels, view.checked)
    if not edits and not view.corrected:
        edits = {Part.BODIES: parts.describe_bodies(outlines, None, view.pixels, False)}
    return _save(store, view, edits)


def mark_checked(store: Store, view: "FieldView", checked: bool) -> "FieldView":
    """Say that a field's bodies are right as they are, which also keeps them so; or unsay it."""
    shown, automatic = _require_outlines(view)
    edit = parts.describe_bodies(shown, automatic, view.pixels, checked)
    return _save(store, view, {} if checked == view.checked else {Part.BODIES: edit})


def tabulate_history(store: Store, view: "FieldView") -> pd.DataFrame:
    """Give a row for each save: ``step``, ``time``, and the parts that it ``changed``."""
    steps: dict[int, list[Version]] = {}
    for version in store.corrections.read_history(view.correction):
        steps.setdefault(version.step, []).append(version)
    rows = [
        (step, _show_time(versions[0]), ", ".join(map(_describe, versions)))
        for step, versions in steps.items()
    ]
    return pd.DataFrame(rows, columns=["step", "time", "changed"])


def restore_step(store: Store, view: "FieldView", step: int) -> "FieldView":
    """Save, as a new step, the state after an earlier one. Step 0 is the automatic outlines."""
    history = store.corrections.read_history(view.correction)
    if step and step not in {version.step for version in history}:
        raise PlastError(f"The field's history has no step {step}.")
    then = {version.part: version for version in history if version.step <= step}
    edits = {
        part: then[part].read() if part in then else Edit(last.pixels)
        for part, last in view.correction.versions.items()
        if then.get(part) != last
    }
    if any(edit.pixels not in view.pixels.values() for edit in edits.values()):
        raise PlastError(f"Step {step} was drawn on other pixels than the field has now.")
    return _save(store, view, edits)


def list_set_aside(store: Store) -> list[Version]:
    """List the corrections whose pixels no field has any more."""
    used = {v.path for one in store.find_corrections().values() for v in one.versions.values()}
    left = [v for v in store.corrections.read_latest()[0] if v.path not in used]
    outlined = store.read_outlined({version.field for version in left})
    unknown = {name for name, state in outlined.items() if not state.pixels}
    return [v for v in left if not v.is_automatic and v.field not in unknown]


def tabulate_corrections(store: Store) -> pd.DataFrame:
    """Give a row for each corrected part: ``field``, ``part``, ``time`` and whether ``in_use``."""
    found = store.find_corrections()
    used = [(name, v) for name, one in found.items() for v in one.in_use.values()]
    rows = [(name, _describe(version), _show_time(version), True) for name, version in used]
    rows += [(v.field, _describe(v), _show_time(v), False) for v in list_set_aside(store)]
    earlier = format_1.read_old_corrections(store)[0]
    outlined = store.read_outlined({old.field for old in earlier})
    for old in earlier:
        in_use = old.field in outlined and outlined[old.field].correction == old.key
        rows.append((old.field, "bodies", "", in_use))
    return pd.DataFrame(sorted(rows), columns=["field", "part", "time", "in_use"])


def reattach(store: Store, view: "FieldView", drawn_on: str) -> None:
    """Lay the corrections that were made on the field ``drawn_on``, and set aside, on a view."""
    shown, field_id = _require_outlines(view)[0], _name(view)
    aside = sorted((v for v in list_set_aside(store) if v.field == drawn_on), key=lambda v: v.time)
    versions = {v.part: v for v in aside if v.part != Part.NUCLEI or Role.NUCLEUS in view.pixels}
    edits = {part: version.read() for part, version in versions.items()}
    old = [one for one in format_1.read_old_corrections(store)[0] if one.field == drawn_on]
    if not edits and not old:
        raise PlastError(f"No correction of {drawn_on} is set aside.")
    drawn = [one.outlines for one in old] + [edit.outlines for edit in edits.values()]
    if any(outlines and outlines.bodies.shape != shown.bodies.shape for outlines in drawn):
        raise PlastError(f"The correction of {drawn_on} is not the size of {field_id}'s images.")
    if edits.keys() & view.correction.in_use.keys() or (not edits and view.corrected):
        raise PlastError(
            f"{field_id} has been corrected again since; to use the earlier correction instead, "
            "go back to its automatic outlines first."
        )
    store.require_writable()
    if not edits:
        format_1.adopt(
            store, max(old, key=lambda one: one.path.stat().st_mtime), field_id, view.pixels
        )
        return
    for part, edit in edits.items():
        drawn_in = {Part.NUCLEI: Role.NUCLEUS, Part.SPOTS: Role.SIGNAL}
        role = drawn_in.get(part, parts.choose_guide(view.pixels))
        edits[part] = replace(edit, pixels=view.pixels[role], checked=False)
    with store.corrections.lock():
        store.corrections.save(field_id, view.pixels, Correction(versions), edits)


def describe_problems(store: Store) -> list[str]:
    """Say which corrections are set aside or damaged."""
    if not store.corrections.folder.is_dir():
        return []
    table = tabulate_corrections(store)
    notes = [
        f"The correction {path} is damaged, so the save before it, if there is one, is used."
        for path in store.corrections.read_latest()[1] + format_1.read_old_corrections(store)[1]
    ]
    recipe = store.read_recipe()
    if (
        recipe
        and recipe.has_cells
        and (aside := sorted(set(table.loc[~table["in_use"].astype(bool), "field"])))
    ):
        notes.append(
            f"A correction of {list_some(aside)} is kept, but not in use: the pixels that it was "
            "drawn on are not among the project's images. It can be reattached."
        )
    return notes


def _save(store: Store, view: "FieldView", edits: Mapping[Part, Edit]) -> "FieldView":
    store.require_writable()
    field_id = _name(view)
    with store.corrections.lock():
        now = find_correction(store, field_id, view.pixels)
        if now.key != view.correction.key:
            raise UnseenCorrectionError(field_id)
        saved = store.corrections.save(field_id, view.pixels, now, edits)
    return view.with_correction(saved)


def _name(view: "FieldView") -> str:
    if view.field is None:
        raise PlastError("These images are in no project, so their outlines cannot be saved.")
    return view.field.id


def _require_outlines(view: "FieldView") -> tuple[Outlines, Outlines]:
    if view.outlines is None or view.automatic is None:
        raise PlastError("This project measures whole fields, so it has no outlines to correct.")
    return view.outlines, view.automatic


def _describe(version: Version) -> str:
    if version.is_automatic:
        return f"{version.part} (automatic)"
    return f"{version.part} (checked)" if version.checked else str(version.part)


def _show_time(version: Version) -> str:
    return datetime.fromisoformat(version.time).astimezone().strftime("%Y-%m-%d %H:%M:%S")
