"""The names of the features, family by family, in the order the kernels write them."""

REGIONS = ("cell", "nucleus", "cytoplasm", "boundary", "inner")
NATURAL = ("nuclear_ratio", "periphery_ratio", "bud_ratio", "spots", "spot_share")
"""The measures in natural units, which enter no profile."""

SHAPE = tuple(
    f"morphology_{name}"
    for name in (
        "cell_area",
        "cell_perimeter",
        "cell_circularity",
        "cell_solidity",
        "cell_major_axis",
        "cell_minor_axis",
        "cell_eccentricity",
        "cell_thickness",
        "bud_area_share",
        "boundary_area_share",
        "nucleus_area_share",
        "nucleus_circularity",
        "nucleus_major_axis",
        "nucleus_eccentricity",
        "nucleus_offset",
        "nucleus_depth",
    )
)
OBJECT_PERCENTS = (20, 40, 60, 80)
OBJECT_STATISTICS = (
    "count",
    "holes",
    "area_share",
    "signal_share",
    "largest_share",
    "circularity",
    "solidity",
    "length",
    "eccentricity",
    "spread",
    "depth",
    "nucleus_overlap",
    "nucleus_distance",
)
MORPHOLOGY = SHAPE + tuple(
    f"morphology_{objects}_{statistic}"
    for objects in (*(f"above{percent}" for percent in OBJECT_PERCENTS), "dark")
    for statistic in OBJECT_STATISTICS
)

PERCENTILES = (5, 25, 50, 75, 98)
BRIGHTNESS = "intensity_cell_brightness"
# Every normalised cell has a mean of one, so its brightness takes that place.
INTENSITY = tuple(
    BRIGHTNESS if (region, statistic) == ("cell", "mean") else f"intensity_{region}_{statistic}"
    for region in REGIONS
    for statistic in ("mean", "sd", "skewness", "kurtosis", *(f"p{p:02}" for p in PERCENTILES))
)

ZONE_PAIRS = (
    ("nucleus", "cytoplasm"),
    ("nucleus", "boundary"),
    ("nucleus", "inner"),
    ("boundary", "inner"),
    ("nuclear_rim", "nuclear_core"),
    ("nuclear_rim", "perinuclear"),
    ("nuclear_rim", "far_cytoplasm"),
    ("nuclear_core", "far_cytoplasm"),
    ("perinuclear", "far_cytoplasm"),
    ("dna_rich", "dna_poor"),
    ("shell1", "shell2"),
    ("shell2", "shell3"),
    ("shell3", "shell4"),
    ("shell4", "shell5"),
    ("shell2", "cell"),
    ("shell3", "cell"),
    ("shell5", "cell"),
    ("bud", "mother"),
    ("bud_boundary", "mother_boundary"),
    ("neck", "cell"),
)
RATIO = tuple(f"ratio_{first}_to_{second}" for first, second in ZONE_PAIRS)

HARALICK = (
    "angular_second_moment",
    "contrast",
    "correlation",
    "variance",
    "inverse_difference_moment",
    "sum_average",
    "sum_variance",
    "sum_entropy",
    "entropy",
    "difference_variance",
    "difference_entropy",
    "information_1",
    "information_2",
)
TEXTURE_DISTANCES = (1, 3, 6)
TEXTURE = tuple(
    f"texture_{view}_d{distance}_{statistic}"
    for view in (*REGIONS, "detail", "gradient")
    for distance in TEXTURE_DISTANCES
    for statistic in HARALICK
)

MOMENT = tuple(
    f"moment_{name}"
    for name in (
        *(f"hu{order}" for order in range(1, 8)),
        "offset",
        "spread",
        "eccentricity",
        "alignment",
        "depth",
        *(f"harmonic{order}" for order in range(1, 5)),
        "nucleus_offset",
        "dna_correlation",
    )
)

WINDOWS = tuple(range(3, 34, 2))
STRUCTURE_STATISTICS = ("total", "mean", "sd", "count", "area", "object_area")
STRUCTURE = tuple(
    f"structure_{kind}_w{window:02}_{statistic}"
    for kind, windows in (("global", WINDOWS), ("step", WINDOWS[1:]))
    for window in windows
    for statistic in STRUCTURE_STATISTICS
)

PLAST = MORPHOLOGY + INTENSITY + RATIO + TEXTURE + MOMENT + STRUCTURE


def _name(family: str, names: str) -> tuple[str, ...]:
    return tuple(f"{family}_{name}" for name in names.split())


ZERNIKE_ORDERS = tuple((n, m) for n in range(13) for m in range(n % 2, n + 1, 2))
WAVELET_LEVELS = 10
GABOR_WAVELENGTHS = (3, 5, 8, 13, 21)
GABOR_ANGLES = tuple(range(0, 180, 30))
SHRINKS = (2, 3, 4, 5, 6)

_SKELETON = _name("skeleton", "length hull_share area_share signal_share branching")
_OBJECT_AREA = _name("object", "area_mean area_variance area_ratio")
_EDGE = _name("edge", "share homogeneity direction_ratio direction_lead asymmetry")
_FINE_HARALICK = tuple(f"haralick_x1_{statistic}" for statistic in HARALICK)
_GABOR = tuple(
    f"gabor_w{wavelength:02}_a{angle:03}_{statistic}"
    for wavelength in GABOR_WAVELENGTHS
    for angle in GABOR_ANGLES
    for statistic in ("mean", "sd")
)
CHEN = (
    *_SKELETON,
    *_name("object", "outside_share count euler_number"),
    *_OBJECT_AREA,
    *_name("object", "distance_mean distance_variance distance_ratio"),
    *_name("dna", "distance_mean distance_variance distance_ratio offset area_ratio overlap"),
    *_name("hull", "filled_share shape eccentricity"),
    *(f"zernike_{n:02}_{m:02}" for n, m in ZERNIKE_ORDERS),
    *_FINE_HARALICK,
    *_EDGE,
    *(
        f"wavelet_{level:02}_{direction}"
        for level in range(WAVELET_LEVELS, 0, -1)
        for direction in ("horizontal", "vertical", "diagonal")
    ),
    *_GABOR,
    *(f"haralick_x{shrink}_{statistic}" for shrink in SHRINKS for statistic in HARALICK),
)
FIELD = _GABOR + _FINE_HARALICK + _OBJECT_AREA + _EDGE + _SKELETON


def needs_nucleus(column: str) -> bool:
    """Say whether a feature is missing, or repeats another, where no nucleus is known."""
    return any(word in column for word in ("nucle", "cytoplasm", "dna"))
