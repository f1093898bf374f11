"""The share of a taught class as a measure to compare, and what a Methods section says of it."""

import numpy as np
import pandas as pd

from napari_plast.analysis.comparison import Measure
from napari_plast.arrays import Matrix, Vector
from napari_plast.errors import PlastError
from napari_plast.phrases import count, join_words
from napari_plast.project.teaching.examples import ClassList
from napari_plast.project.teaching.lesson import Lesson

PREFIX = "class_"


class ClassMeasure(Measure):
    """Whether a cell is of a taught class. It is made from all features."""


def list_class_measures(lesson: Lesson) -> list[Measure]:
    """List a measure ``class_NAME`` for each class that is learnt and not left out."""
    left_out = ClassList.read(lesson.store).left_out
    return [
        ClassMeasure(PREFIX + name, f"share of cells taught as {name}", "share")
        for name in _list_learnt(lesson)
        if name not in left_out
    ]


def read_class_measure(lesson: Lesson, cells: pd.DataFrame, measure: Measure) -> Vector:
    """Tell which cells, of a table with all features, have the class; NaN if they have none."""
    taught = lesson.read().require_sound()
    classes = taught.classify(cells, cells[list(taught.columns)].to_numpy())["class"]
    # In a sample that gets no class, the few examples would be taken for all of its cells.
    is_classed = (classes != "").groupby([cells["protein"], cells["condition"]]).transform("all")
    return np.where(is_classed, classes == measure.name.removeprefix(PREFIX), np.nan)


def predict_class_measure(lesson: Lesson, measure: Measure, features: Matrix) -> Matrix:
    """Tell which of some cells that were measured again have the class, as one column."""
    taught = lesson.read()
    labels, _ = taught.learner.predict(taught.space.place(features))
    wanted = taught.classes.index(measure.name.removeprefix(PREFIX))
    return np.asarray(labels[:, None] == wanted, float)


def describe_class_doubts(lesson: Lesson) -> tuple[str, ...]:
    """Say how well the classes are learnt, for a result that rests on them."""
    return *lesson.read().assessment.notes, *lesson.read().notes


def describe_teaching(lesson: Lesson) -> list[str]:
    """Give sentences for a Methods section; none if no classes are taught."""
    if not (names := _list_learnt(lesson)):
        return []
    taught, found = lesson.read(), lesson.read().assessment
    borrowed = len(taught.labels) - len(taught.given)
    source = f", {borrowed:,} of them from another experiment" if borrowed else ""
    tested = (
        "its accuracy was not tested on these images"
        if np.isnan(found.accuracy)
        else f"its balanced accuracy, cross-validated by {found.held_out}, was {found.accuracy:.2f}"
    )
    left_out = [name for name in ClassList.read(lesson.store).left_out if name in names]
    return [
        f"Cells were sorted into the classes {join_words(names)} by a logistic regression on their "
        f"features, trained on {count(len(taught.labels), 'example')}{source}; {tested}.",
        *([f"Cells classed as {join_words(left_out)} were excluded."] if left_out else ()),
    ]


def _list_learnt(lesson: Lesson) -> list[str]:
    """List the learnt classes; none if that fails, so that other measures can still be compared."""
    try:
        return lesson.read().learnt if lesson.is_begun else []
    except PlastError:
        return []
