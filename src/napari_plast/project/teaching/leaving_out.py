"""Keeping the cells of some classes, such as the dead, out of every other result."""

from napari_plast.analysis.teaching.checks import FOLLOWS_BACKGROUND
from napari_plast.errors import PlastError
from napari_plast.project.digests import digest
from napari_plast.project.pipeline.fit import fit_profiles, profile_samples
from napari_plast.project.store.store import Store
from napari_plast.project.teaching.examples import ClassList
from napari_plast.project.teaching.lesson import Lesson

_ONLY_EXAMPLES = f"Only the cells that you sorted are left out. {FOLLOWS_BACKGROUND}"


def update_left_out(lesson: Lesson) -> tuple[str, ...]:
    """Mark the cells of those classes and make the profiles again, unless nothing has changed.

    Every question to a project begins with this, so no run, correction or sort needs to call it.
    It gives a note if that failed, or if only the sorted examples could be left out.
    """
    try:
        _update(lesson)
    except PlastError as error:
        return (f"The cells that are left out for their class are not up to date. {error}",)
    return (_ONLY_EXAMPLES,) if lesson.store.database.read_fact("only_examples") else ()


def _update(lesson: Lesson) -> None:
    """Repeat until the stored fact ``left_out`` is the key of the present examples and results."""
    store, read_fact = lesson.store, lesson.store.database.read_fact
    while (lesson.is_begun or read_fact("left_out")) and store.is_finished:
        names, edition = ClassList.read(store).left_out, read_fact("edition")
        examples, done = lesson.digest_examples() if names else "", read_fact("left_out") or ""
        if done == _make_key(store, examples, edition):
            return
        store.require_writable()
        cells = _list_cells(lesson, names) if names else []
        changed = {result for result, _, _ in set(cells) ^ set(store.results.read_left_out())}
        is_unsound = bool(cells) and lesson.read().assessment.follows_background
        store.database.write_facts(left_out="unfinished", only_examples="yes" * is_unsound)
        store.results.write_left_out(cells)
        records, annotations = store.read_records(), store.annotations
        # If the examples and the model are as before, only a correction has changed the results.
        # As in any project, that updates its own samples' profiles, and the model waits for a run.
        if examples and done.startswith(_make_key(store, examples, "")) and read_fact("model"):
            samples = {record.sample for record in records if record.result in changed}
            profiles = profile_samples(store, store.read_records(samples))
            published = store.publish_samples(edition, samples, profiles)
        else:
            catalog, recipe = annotations.read_catalog(), store.require_recipe()
            fit = fit_profiles(store, records, recipe, annotations.names.read(), catalog)
            published = store.publish_fit(edition, fit)
        # A run, or a correction in another window, may have come between.
        if published:
            store.database.write_facts(left_out=_make_key(store, examples, published))


def _make_key(store: Store, examples: str, edition: str) -> str:
    """Give ``EXAMPLES_AND_MODEL EDITION``, or nothing if no class is left out."""
    return examples and f"{digest(examples, store.database.read_fact('model_key'))} {edition}"


def _list_cells(lesson: Lesson, names: list[str]) -> list[tuple[str, int, str]]:
    """List the cells of these classes, each as its field's result, its number and its class."""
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
