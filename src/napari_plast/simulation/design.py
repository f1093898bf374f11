"""What to simulate: the imaging, a field and a screen."""

from dataclasses import dataclass, field

from napari_plast.errors import PlastError
from napari_plast.simulation.patterns import COMPARTMENTS

_LEAST_COUNTS = {
    "proteins": 1,
    "fields": 1,
    "plates": 1,
    "seed": 0,
    "condition": 0,
    "relocalized": 0,
}


@dataclass(frozen=True)
class Offsets:
    """Whole pixels (down, right) by which a cell appears displaced from its place in the signal.

    Alignment must find the opposite of these.
    """

    cell: tuple[int, int] = (0, 0)
    nucleus: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class Acquisition:
    """The optics and the 16-bit camera.

    Attributes
    ----------
    blur
        The sigma of the fluorescence point spread, in pixels for cells 30 px across.
    gain
        Counts per photon.
    background
        The medium's fluorescence, in photons per pixel.
    read_noise
        In photons.
    dark_level
        The camera's offset, in counts.
    shading
        The share of the light that is lost in the darkest corner.
    """

    blur: float = 0.9
    gain: float = 1.0
    background: float = 120.0
    read_noise: float = 4.0
    dark_level: float = 200.0
    shading: float = 0.25


@dataclass(frozen=True, kw_only=True)
class FieldDesign:
    """One field, whatever protein it shows.

    Attributes
    ----------
    shape
        Rows and columns.
    cells
        The number of mothers; fewer where they do not fit.
    diameter
        Of a typical mother, in pixels.
    autofluorescence
        Photons per pixel from the middle of an untagged cell.
    dead, saturated, blurred
        The chance that a cell is dead, too bright for the camera or out of focus.
    marker
        The compartment that a second colour shows, if any. A protein of that compartment lies on
        the very same organelles.
    bleed_through
        The share of the protein's light that also shows in the marker's channel.
    planes
        With more than one, the fluorescence is a Z-stack, and organelles lie at several depths.
    """

    shape: tuple[int, int] = (512, 535)
    cells: int = 25
    diameter: float = 30.0
    offsets: Offsets = field(default_factory=Offsets)
    acquisition: Acquisition = field(default_factory=Acquisition)
    autofluorescence: float = 0.0
    dead: float = 0.0
    saturated: float = 0.0
    blurred: float = 0.0
    marker: str = ""
    bleed_through: float = 0.0
    planes: int = 1

    def __post_init__(self) -> None:
        _require(
            self.marker in ("", *COMPARTMENTS),
            f"Cannot simulate a marker of {self.marker!r}; choose among {', '.join(COMPARTMENTS)}.",
        )
        _require(self.planes >= 1, f"Cannot simulate {self.planes} planes; give 1 or more.")
        _require(self.bleed_through >= 0, "Bleed-through cannot be negative; give 0 or more.")
        _require(self.cells >= 0, f"The number of cells cannot be {self.cells}; give 0 or more.")
        _require(
            8 <= self.diameter <= min(self.shape) / 1.5,
            f"Cells of {self.diameter:g} px do not suit a field of {self.shape[1]} × "
            f"{self.shape[0]} px; give a diameter from 8 px to two thirds of its shorter side.",
        )
        faults = (self.dead, self.saturated, self.blurred)
        _require(
            min(faults) >= 0 and sum(faults) <= 1,
            "The shares of dead, saturated and blurred cells must each be 0 or more, "
            "and add up to 1 at most.",
        )


@dataclass(frozen=True, kw_only=True)
class ScreenDesign(FieldDesign):
    """A screen: the design that its fields share, and its strains and plates.

    Attributes
    ----------
    fields
        Replicate fields of each protein.
    compartments
        Those that the proteins take in turn.
    mixed
        The share of proteins in two compartments. Half of them are in both within each cell (a
        mixed pattern), and half are in one or the other from cell to cell (a mixed population).
    expression
        The least and most photons per pixel in a protein's compartment.
    plates
        Where there are several, each has its own blur, gain, background and noise.
    control
        Adds an untagged strain to each plate, and makes every cell autofluorescent even if
        ``autofluorescence`` is left at 0.
    faint
        With a control, the share of proteins that are too scarce to be told from it.
    condition
        Another number images the same strains again, in new cells.
    relocalized
        The number of proteins that have moved to another compartment. All cells are new, as in
        another condition.
    """

    proteins: int = 150
    seed: int = 0
    fields: int = 1
    offsets: Offsets = field(default_factory=lambda: Offsets(cell=(2, -3), nucleus=(-1, 2)))
    compartments: tuple[str, ...] = COMPARTMENTS
    mixed: float = 0.1
    expression: tuple[float, float] = (100.0, 10_000.0)
    plates: int = 1
    control: bool = False
    faint: float = 0.1
    condition: int = 0
    relocalized: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, bound in _LEAST_COUNTS.items():
            value = getattr(self, name)
            _require(value >= bound, f"Cannot simulate {name} = {value}; give {bound} or more.")
        _require(
            0 < self.expression[0] <= self.expression[1],
            "The range of expression must be two positive numbers, the lower first.",
        )
        _require(
            0 <= self.mixed <= 1 and 0 <= self.faint <= 1,
            "The shares of mixed and of faint proteins must lie between 0 and 1.",
        )
        _require(
            bool(self.compartments) and set(self.compartments) <= set(COMPARTMENTS),
            f"Cannot simulate the compartments {list(self.compartments)}; "
            f"choose among {', '.join(COMPARTMENTS)}.",
        )
        _require(
            len(set(self.compartments)) > 1 or not (self.mixed or self.relocalized),
            "Mixed and relocalized proteins need two compartments; add one, or set both to 0.",
        )


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise PlastError(message)
