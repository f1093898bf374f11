"""Named, versioned sets of features. Importing this module loads no compiler."""

from dataclasses import dataclass
from typing import Literal

from napari_plast.features import columns
from napari_plast.settings.features import FeatureSettings

# Raise this whenever a feature's value changes, so that stored features are measured again.
VERSION = 1


@dataclass(frozen=True)
class FeatureSet:
    """What is measured. Rows stored under one name and version can be compared.

    Attributes
    ----------
    rows
        Whether a row is a cell or a whole field.
    in_profile
        For each column, whether profiles use it.
    denoise
        Whether noise is removed before measuring.
    """

    name: str
    version: int
    rows: Literal["cell", "field"]
    columns: tuple[str, ...]
    in_profile: tuple[bool, ...]
    denoise: bool = True


def choose_features(settings: FeatureSettings, has_cells: bool, has_nucleus: bool) -> FeatureSet:
    """Give the features that the settings ask for and the screen's channels allow."""
    if settings.set == "field" or not has_cells:
        name: str = "field" if settings.denoise else "field-raw"
        in_profile = (True,) * len(columns.FIELD)
        return FeatureSet(name, VERSION, "field", columns.FIELD, in_profile, settings.denoise)
    name = settings.set
    names = {"plast": columns.PLAST, "chen": columns.CHEN}.get(name, columns.PLAST + columns.CHEN)
    if not has_nucleus:
        name += "-no-nucleus"
        names = tuple(column for column in names if not columns.needs_nucleus(column))
    if not settings.denoise:
        name += "-raw"
    left_out = set() if settings.profile_shape else set(columns.SHAPE)
    if not settings.profile_brightness:
        left_out.add(columns.BRIGHTNESS)
    in_profile = tuple(column not in left_out for column in names)
    return FeatureSet(name, VERSION, "cell", names, in_profile, settings.denoise)
