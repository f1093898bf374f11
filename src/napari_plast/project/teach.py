"""The documented ways to teach a project classes of cells, and to ask for them."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from napari_plast.analysis.teaching.checks import Assessment
from napari_plast.analysis.teaching.saved import SavedClassifier, find_limit
from napari_plast.errors import PlastError
from napari_plast.io.atomic import write_bytes
from napari_plast.io.outputs import protecting, writing_output
from napari_plast.io.tables.examples import read_examples, spell_class
from napari_plast.phrases import list_some
from napari_plast.project.arguments import AnyPath
from napari_plast.project.conditions.unlike import note_unlike
from napari_plast.project.outputs.export import list_inputs
from napari_plast.project.teaching.examples import CellId, ClassList, Example
from napari_plast.project.teaching.leaving_out import update_left_out
from napari_plast.project.teaching.lesson import BORROWED_FILE, FEWEST_OWN, adapt_classifier
from napari_plast.project.teaching.suggesting import suggest_cells
from napari_plast.project.view import ProjectView

_CELLS_SAVED = 2000
_PLACE = ["field", "cell"]


class Teaching:
    """What `Project.teaching` gives. A cell is named by its field and number, as in `cells`.

    Examples are kept with the project's corrections, and follow their cells through a new run.
    The classes are learnt again from them whenever they are asked for.

    Examples
    --------
    >>> teaching = Teaching(project)
    >>> teaching.teach("examples.csv")
    >>> teaching.shares("SIM001").query("share > 0.9")["class"].tolist()
    ['nuclear', 'diffuse']
    """

    def __init__(self, project: ProjectView) -> None:
        self._project, self._lesson, self._store = project, project.lesson, project.store

    @property
    def classes(self) -> list[str]:
        """The names of the classes, in the order in which they were first given."""
        return list(self._lesson.read().classes)

    @property
    def left_out(self) -> list[str]:
        """The classes whose cells are left out of every other result."""
        return ClassList.read(self._store).left_out

    def teach(self, examples: AnyPath | pd.DataFrame, add: bool = False) -> None:
        """Take the examples of a table, with the columns ``field``, ``cell`` and ``class``.

        They replace those of earlier tables, unless you ``add`` them. Cells that were sorted one
        by one stay.
        """
        edition = self._lesson.read_edition()
        source = examples if isinstance(examples, pd.DataFrame) else Path(examples)
        given = read_examples(source, edition.recipe.has_cells)
        self._save(given, from_table=True, new_table=not add)
        taught = self._lesson.read()
        in_use = {taught.classes[label] for label in taught.labels} | {*given.values()}
        self._save_class_list([name for name in taught.classes if name in in_use])

    def sort(self, cells: Mapping[CellId, str | None]) -> None:
        """Make some cells examples of a class each; with None, a cell is an example no more."""
        self._save(cells)

    def add_class(self, name: str) -> str:
        """Name a class before it has examples, and give the name as it is kept."""
        if not (name := spell_class(name, classes := self.classes)):
            raise PlastError("A class needs a name.")
        self._save_class_list([*classes, name])
        return name

    def rename_class(self, name: str, new_name: str | None) -> None:
        """Give a class's examples another class, new or not; with None, withdraw them all."""
        name, taught, left_out = self._require_class(name), self._lesson.read(), self.left_out
        if taught.borrowed and name in taught.borrowed.classes:
            raise PlastError(f"The class {name} belongs to a saved classifier; forget that first.")
        others = [one for one in taught.classes if one != name]
        new_name = spell_class(new_name or "", others)
        self._lesson.read_edition().examples.rename(name, new_name)
        if name in left_out and new_name not in others:
            left_out.append(new_name)
        self._save_class_list(
            [new_name if one == name else one for one in taught.classes], left_out
        )

    def examples(self) -> pd.DataFrame:
        """List the examples that are in use: ``field``, ``cell`` and ``class``."""
        taught = self._lesson.read()
        rows = [(*cell, example.name) for cell, example in taught.given.items()]
        table = pd.DataFrame(rows, columns=[*_PLACE, "class"])
        table.attrs["notes"] = taught.notes
        return table

    def suggest(
        self,
        count: int = 20,
    ) -> pd.DataFrame:
        """Give cells to sort next: those that the classifier is least sure of.

        Returns
        -------
        ``field``, ``cell``, and an empty ``class`` to fill in.
        """
        cells = suggest_cells(self._lesson, count)
        return pd.DataFrame(cells, columns=_PLACE).assign(**{"class": ""})

    def assess(self) -> Assessment:
        """Test how well the classes are learnt, on examples held out by replicate or field."""
        return self._lesson.read().assessment

    def cells(self, *proteins: str) -> pd.DataFrame:
        """Give the class of each kept cell of some proteins or samples, or of all.

        Returns
        -------
        ``field``, ``cell``, ``class``, its ``confidence`` from 0 to 1, whether the cell is an
        ``example`` and so has the class that you gave it, and its ``protein``. The class is empty
        in a sample that is unlike the cells of a saved classifier.
        """
        taught = self._lesson.read().require_sound()
        records = self._store.read_records(self._project.list_samples(*proteins))
        sample = ["protein", "condition"] if self._project.conditions else ["protein"]
        parts = (
            [
                pd.DataFrame(part.ids, columns=_PLACE),
                taught.classify(part.table, part.features),
                part.table[sample],
            ]
            for part in self._lesson.read_edition().stream_cells(records)
        )
        tables = [pd.concat(part, axis=1) for part in parts]
        table = pd.concat([one for one in tables if len(one)] or tables, ignore_index=True)
        unlike = table[table["class"] == ""]
        table.attrs["notes"] = (*taught.notes, *_describe_unlike(unlike[sample]))
        if len(unlike) and len(unlike) == (~table["example"]).sum():
            raise PlastError(table.attrs["notes"][-1])
        return table

    def shares(self, *proteins: str) -> pd.DataFrame:
        """Count each sample's cells by class. Classes that are left out do not count.

        Returns
        -------
        A row per sample and class: ``protein``, ``class``, its ``cells``, and their ``share``.
        With conditions, a ``note`` says if its images are too unlike its reference's to compare.
        """
        cells, left_out = self.cells(*proteins), self.left_out
        # Each cell counts once, so of a movie only the first frame does.
        first = self._store.results.take_first_frames(self._store.read_records())
        cells = cells[cells["field"].isin([record.id for record in first])]
        names = [name for name in self._lesson.read().learnt if name not in left_out]
        sample = [name for name in ("protein", "condition") if name in cells]
        # In a sample that gets no class, the few examples would be taken for all of its cells.
        is_classed = cells.groupby(sample)["class"].transform(lambda own: (own != "").all())
        counted = cells[is_classed & cells["class"].isin(names)]
        counts = counted.groupby([*sample, "class"]).size().unstack(fill_value=0)
        table = counts.reindex(columns=names, fill_value=0).stack().rename("cells").reset_index()
        table["share"] = table["cells"] / table.groupby(sample)["cells"].transform("sum")
        table.attrs["notes"] = (*cells.attrs["notes"], *self._store.movies.notes)
        return note_unlike(self._project, table)

    def leave_out(self, *classes: str) -> None:
        """Leave the cells of just these classes out of every other result; with no names, keep all.

        The cells count as dropped. Which cells they are is decided anew as more is taught.
        """
        names = list(dict.fromkeys(map(self._require_class, classes)))
        if names and set(self.classes) <= set(names):
            raise PlastError("That would leave no cell; keep one class at least.")
        self._save_class_list(self.classes, names)
        if problems := update_left_out(self._lesson):
            raise PlastError(problems[0])

    def save(self, out: AnyPath) -> None:
        """Write the classifier to a file, which `use` takes in another project."""
        taught, edition = self._lesson.read().require_sound(), self._lesson.read_edition()
        names = np.array(taught.classes)[taught.learner.classes]
        usual, sets = taught.usual, edition.recipe.features.sets
        # Some usual cells are saved too, so that another project can tell if its own are unlike.
        chosen = slice(None, None, -(-len(usual.ids) // _CELLS_SAVED))
        fields = usual.table["field"].to_numpy(str)[chosen]
        saved = SavedClassifier(
            sets=np.array([one.name for one in sets]),
            set_keys=np.array([one.key for one in sets]),
            columns=np.array(taught.columns),
            names=names,
            examples=taught.features,
            classes=np.array(taught.classes)[taught.labels],
            usual=usual.features[chosen],
            limit=np.array(find_limit(taught.space.scale(usual.features[chosen]), fields)),
            **vars(taught.space),
        )
        with protecting(list_inputs(self._store)), writing_output(Path(out)) as draft:
            draft.write_bytes(saved.to_bytes())

    def use(self, classifier: AnyPath | None) -> None:
        """Start from a saved classifier, in the place of any earlier one; with None, forget it.

        A copy is kept, and the project's own examples add to it.
        """
        self._store.require_writable()
        path = self._store.examples.folder / BORROWED_FILE
        if classifier is None:
            path.unlink(missing_ok=True)
            return
        try:
            data = Path(classifier).read_bytes()
        except OSError as error:
            raise PlastError(f"Cannot read {classifier}: {error.strerror}.") from error
        adapt_classifier(
            SavedClassifier.from_bytes(data), self._lesson.read_edition().recipe.features
        )
        write_bytes(path, data)

    def _save(
        self, cells: Mapping[CellId, str | None], from_table: bool = False, new_table: bool = False
    ) -> None:
        classes, changes = self.classes, dict[CellId, Example | None]()
        for (field, cell), given in cells.items():
            if (name := spell_class(given or "", classes)) and name not in classes:
                classes.append(name)
            changes[field, int(cell)] = Example(name, from_table) if name else None
        self._lesson.read_edition().examples.save(changes, new_table)
        self._save_class_list(classes)

    def _save_class_list(self, names: Iterable[str], left_out: Iterable[str] | None = None) -> None:
        before, listed = ClassList.read(self._store), list(dict.fromkeys(filter(None, names)))
        chosen = before.left_out if left_out is None else left_out
        after = ClassList(names=listed, left_out=[name for name in chosen if name in listed])
        if after != before:
            after.write(self._store)

    def _require_class(self, name: str) -> str:
        if (found := spell_class(name, classes := self.classes)) not in classes:
            known = f"it has {list_some(classes, 12)}" if classes else "sort some cells first"
            raise PlastError(f"The project has no class {name}; {known}.")
        return found


def _describe_unlike(samples: pd.DataFrame) -> tuple[str, ...]:
    names = [" ".join(filter(None, row)) for row in samples.drop_duplicates().to_numpy()]
    note = (
        f"The cells of {list_some(names)} are unlike those that the saved classifier was taught "
        f"on, so they get no class until {FEWEST_OWN} or more of each class are sorted here."
    )
    return (note,) if names else ()
