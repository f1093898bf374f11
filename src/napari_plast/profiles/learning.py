"""Learning a profile model from a screen, one protein at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_plast.arrays import Mask, Matrix, Vector
from napari_plast.profiles.cells import ProteinCells
from napari_plast.profiles.metric import whitening_matrix
from napari_plast.profiles.model import FIXED_COST, PAPER_COSTS, SPREAD, ProfileModel
from napari_plast.profiles.plates import PlateMeans, measure_plate_effects
from napari_plast.profiles.reference import add_reference_cells
from napari_plast.profiles.sampling import CellSample, sample_cells, shuffle_cells
from napari_plast.profiles.trust import find_control_limits
from napari_plast.settings.profiles import ProfileSettings

ReadProteins = Callable[[], Iterable[ProteinCells]]

_SAMPLED_VALUES = 5_000_000
_MOST_CELLS_OF_A_PROTEIN = 200
_VALUES_IN_CACHE = 50_000
_ROBUST_LIMIT = 4.0
# Whitening enlarges directions of little variance, where field effects and rounding lie. This
# much of the mean variance is added to every direction.
_RIDGE = 0.3
_MOST_WHITENED_FEATURES = 4000
_PLATE_PENALTY = 100.0
_ANCHORED_PLATE_PENALTY = 4


@dataclass(frozen=True, eq=False)
class _Moments:
    """The average protein, the covariance within proteins if it is known, and means by plate."""

    origin: Vector
    within: Matrix | None
    freedom: int
    by_plate: PlateMeans
    controls: list[ProteinCells]


def fit_model(
    read_proteins: ReadProteins,
    settings: ProfileSettings,
    labels: Mapping[str, str] | None = None,
    anchored: Sequence[bool] = (),
) -> ProfileModel:
    """Learn from a screen that has cells. ``labels`` only help to choose the SVM's reference.

    ``read_proteins`` is called several times, and gives the proteins in order of name. ``anchored``
    marks the features of the pattern network's embedding. Those keep a fixed origin and scale, so
    that they mean the same in every screen.
    """
    width = next(iter(read_proteins())).features.shape[1]
    sample = sample_cells(read_proteins(), max(_SAMPLED_VALUES // width, 1000), settings.seed)
    model = _fit_scaling(sample, settings)
    if any(anchored):
        model = _anchor(model, np.array(anchored))
    moments = _measure_moments(read_proteins(), model, settings)
    if any(anchored):
        model = _weigh_detail(model, moments)
    else:
        model = replace(model, origin=moments.origin)
        if moments.within is not None:
            model = replace(model, transform=_whiten(moments.within))
    if settings.correct_plates and len(set(moments.by_plate.plates)) > 1:
        model = _correct_plates(model, moments.by_plate)
    if moments.controls:
        limits = find_control_limits(*moments.controls)
        plates, values = np.array(list(limits)), np.array(list(limits.values()))
        model = replace(model, control_plates=plates, control_limits=values)
    if settings.method == "svm":
        costs = PAPER_COSTS if settings.svm_cost == "paper" else (FIXED_COST,)
        model = replace(model, costs=np.array(costs))
        model = add_reference_cells(model, sample, read_proteins, labels or {}, settings.seed)
    return model


def _fit_scaling(sample: CellSample, settings: ProfileSettings) -> ProfileModel:
    values = sample.features
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    varies = high - low > 1e-6 * np.maximum(np.abs(low), np.abs(high))
    if not varies.any():
        count = values.shape[1]
        zeros = np.zeros(count)
        return ProfileModel(
            np.arange(count), np.nan_to_num(values[0]) + zeros, zeros + 1, np.array(np.inf), zeros
        )
    limit = _ROBUST_LIMIT if settings.scaling == "robust" else np.inf
    # A few columns at a time stay in the processor's cache.
    count = min(1 + values.size // _VALUES_IN_CACHE, int(varies.sum()))
    blocks = np.array_split(np.flatnonzero(varies), count)
    centre, scale = np.hstack([describe_robustly(values[:, block], limit) for block in blocks])
    return ProfileModel(
        np.flatnonzero(varies), centre, scale, np.array(limit), np.zeros(len(scale))
    )


def describe_robustly(values: Matrix, limit: float) -> tuple[Vector, Vector]:
    """Each column's mean and SD, once its values are drawn to within ``limit`` SDs."""
    values = np.asfortranarray(values, np.float64)
    centre, scale = _describe_known(values)
    for _ in range(3 if limit < np.inf else 0):
        centre, scale = _describe_known(values.clip(centre - limit * scale, centre + limit * scale))
    return centre, scale


def _describe_known(values: Matrix) -> tuple[Vector, Vector]:
    """Each column's mean and SD. Skipping gaps is slow, so only columns with gaps do it."""
    mean = values.mean(axis=0)
    centred = values - mean
    sd = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(values))
    if (has_gaps := np.isnan(mean)).any():
        gappy = values[:, has_gaps]
        mean[has_gaps], sd[has_gaps] = np.nanmean(gappy, axis=0), np.nanstd(gappy, axis=0)
    return mean, sd


def _anchor(model: ProfileModel, anchored: Mask) -> ProfileModel:
    """Give the embedding its built-in centre and scale, whether or not it varies here."""
    centre, scale = np.zeros(len(anchored)), np.full(len(anchored), 1 / SPREAD)
    own = ~anchored[model.coordinates]
    centre[model.coordinates[own]], scale[model.coordinates[own]] = (
        model.centre[own],
        model.scale[own],
    )
    used = np.union1d(model.coordinates, np.flatnonzero(anchored))
    return ProfileModel(
        used, centre[used], scale[used], model.limit, np.zeros(len(used)), anchored=anchored[used]
    )


def _whiten(within: Matrix) -> Matrix:
    return whitening_matrix(within / (_RIDGE * np.trace(within) / len(within)))


def _weigh_detail(model: ProfileModel, moments: _Moments) -> ProfileModel:
    """Centre and whiten all features but the embedding, and scale them to match it."""
    detail = np.ix_(~model.anchored, ~model.anchored)
    transform = np.eye(len(model.anchored), dtype=np.float32)
    if moments.within is not None and moments.within[detail].any():
        within = moments.within[detail]
        whitening = _whiten(within)
        # With fewer cells than features, the covariance misses directions in which new cells will
        # vary, and which whitening leaves large. Blending it with its diagonal allows for those.
        seen = moments.freedom / (moments.freedom + len(whitening))
        spread = seen * within + (1 - seen) * np.diag(np.diag(within))
        variance = np.sum(whitening @ spread * whitening)
        transform[detail] = whitening * SPREAD / np.sqrt(variance)
    elif not model.anchored.all():
        transform[detail] *= SPREAD / np.sqrt(np.sum(~model.anchored))
    return replace(model, origin=moments.origin * ~model.anchored, transform=transform)


def _measure_moments(
    proteins: Iterable[ProteinCells], model: ProfileModel, settings: ProfileSettings
) -> _Moments:
    width = len(model.coordinates)
    whitens = settings.method == "whitened" and width <= _MOST_WHITENED_FEATURES
    total, count, freedom, controls = np.zeros(width), 0, 0, []
    scatter = np.zeros((width, width) if whitens else 0)
    pending: list[Matrix] = []
    by_plate = PlateMeans()
    for cells in proteins:
        if cells.protein == settings.control:
            controls.append(cells)
        cells = shuffle_cells(cells, settings.seed)[0]
        rows = model.standardise(cells)
        total, count = total + rows.mean(axis=0), count + 1
        for plate in sorted(set(cells.plates.tolist()) - {""}):
            by_plate.add(plate, rows[cells.plates == plate].mean(axis=0), cells.condition)
        if whitens and len(rows) > 1:
            rows = rows[:_MOST_CELLS_OF_A_PROTEIN]
            pending.append(rows - rows.mean(axis=0))
            freedom += len(rows) - 1
        if len(pending) > 50:
            scatter += _multiply_out(pending)
    if pending:
        scatter += _multiply_out(pending)
    within = scatter / freedom if freedom > 1 and scatter.any() else None
    return _Moments(total / count, within, freedom, by_plate, controls)


def _multiply_out(pending: list[Matrix]) -> Matrix:
    rows = np.vstack(pending)
    pending.clear()
    return rows.T @ rows


def _correct_plates(model: ProfileModel, by_plate: PlateMeans) -> ProfileModel:
    transform = (
        model.transform if model.transform.size else np.eye(len(model.origin), dtype=np.float32)
    )
    plates, offsets, leftover = measure_plate_effects(by_plate, model.origin, transform)
    # Directions in which like proteins still differ between plates are weakened. A small screen
    # gets less of that, since there one pair's real difference could set such a direction.
    penalty = min(_PLATE_PENALTY, sum(map(len, by_plate.plates.values())))
    # Anchored profiles are longer, so that plates' differences are a smaller share of them.
    penalty *= _ANCHORED_PLATE_PENALTY if model.anchored.any() else 1
    transform = transform @ whitening_matrix(penalty * leftover)
    return replace(model, plates=plates, offsets=offsets, transform=transform)
