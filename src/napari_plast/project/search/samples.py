"""Finding the conditions and samples that a user's names mean."""

from collections.abc import Sequence

from napari_plast.annotations.index import ProteinIndex
from napari_plast.errors import PlastError, Remedy
from napari_plast.model import Sample
from napari_plast.phrases import list_some
from napari_plast.project.search.queries import find_sample
from napari_plast.project.store.store import Store


def require_condition(name: str, known: list[str]) -> str:
    """Give a condition as the project spells it."""
    spelled = {one.casefold(): one for one in known}
    found = name if name in known else spelled.get(name.strip().casefold())
    if found is None:
        raise PlastError(f"The project has no condition {name}; {describe_conditions(known)}.")
    return found


def require_only_condition(known: list[str]) -> str:
    """Give a project's one condition, or ask which of several is meant."""
    if len(known) > 1:
        raise PlastError(
            f"This analysis is of one condition; choose one of {list_some(known, 10)} with "
            f"{Remedy.CONDITION}."
        )
    return known[0]


def list_samples(store: Store, condition: str | None, names: Sequence[str]) -> list[Sample]:
    """List the samples that some names mean, or all, in one condition or in any."""
    samples = [sample for sample in store.list_samples() if condition in (None, sample.condition)]
    if not names:
        return samples
    genes = store.annotations.names.read() or store.annotations.read_catalog().names
    index = ProteinIndex(sorted({sample.protein for sample in samples}), genes)
    chosen = {find_sample(name, samples, index) or index.require(name) for name in names}
    return [sample for sample in samples if sample in chosen or sample.protein in chosen]


def describe_conditions(conditions: Sequence[str]) -> str:
    """Say which conditions there are to choose from, and how to name one that has no name."""
    named = list_some([name for name in conditions if name], 10) or "no conditions"
    unnamed = f", and images with none: run their folder with {Remedy.CONDITION} to name it"
    return f"it has {named}{unnamed if '' in conditions else ''}"
