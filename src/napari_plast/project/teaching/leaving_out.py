"""Keeping the cells of some classes, such as the dead, out of every other result."""

from napari_plast.errors import PlastError
from napari_plast.project.digests import digest
from napari_plast.project.pipeline.fit import fit_profiles
from napari_plast.project.teaching.examples import ClassList
from napari_plast.project.teaching.lesson import Lesson


def update_left_out(lesson: Lesson) -> tuple[str, ...]:
    """Mark the cells of those classes and make the profiles again, unless nothing has changed.

    Every question to a project begins with this, so no run, correction or sort needs to call it.
    What is given is a note, if that could not be done.
    """
    try:
        _update(lesson)
    except PlastError as error:
        return (f"The cells that are left out for their class are not up to date. {error}",)
    return ()


def _update(lesson: Lesson) -> None:
    store = lesson.store
    while (lesson.is_begun or store.database.read_fact("left_out")) and store.is_whole:
        names, edition = ClassList.read(store).left_out, store.database.read_fact("edition")
        examples = lesson.digest_examples() if names else ""
        if (store.database.read_fact("left_out") or "") == _make_key(examples, edition):
            return
        store.require_writable()
        cells = _list_cells(lesson, names) if names else []
        store.database.write_facts(left_out="unfinished")
        store.results.write_left_out(cells)
        annotations, recipe = store.annotations, store.require_recipe()
        fit = fit_profiles(
            store,
            store.read_records(),
            recipe,
            annotations.names.read(),
            annotations.read_catalog(),
        )
        # A run, or a correction in another window, may have come between.
        if published := store.publish_fit(edition, fit):
            store.database.write_facts(left_out=_make_key(examples, published))


def _make_key(examples: str, edition: str) -> str:
    return examples and digest(examples, edition)


def _list_cells(lesson: Lesson, names: list[str]) -> list[tuple[str, int, str]]:
    edition, taught, cells = lesson.read_edition(), lesson.read(), []
    records = edition.examples.records
    for part in edition.stream_cells(records.values()) if taught.learnt else ():
        classes = taught.classify(part.table, part.features)["class"]
        cells += [
            (records[field].result, cell, name)
            for (field, cell), name in zip(part.ids, classes, strict=True)
            if name in names
        ]
    return cells
