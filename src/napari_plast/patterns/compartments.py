"""The compartments that can be named, as Huh et al. 2003 call them."""

COMPARTMENTS = (
    "cytoplasm",
    "nucleus",
    "nucleolus",
    "nuclear periphery",
    "ER",
    "cell periphery",
    "vacuole",
    "vacuolar membrane",
    "mitochondrion",
    "Golgi",
    "endosome",
    "peroxisome",
    "lipid particle",
    "actin",
    "spindle pole",
    "microtubule",
    "bud neck",
    "bud",
)
"""In the order of the classifier's answers. Golgi includes Huh's early, late and ER to Golgi."""

NOT_YEAST = "not yeast"
"""The classifier's last answer: no cell, or none that it knows."""

ANSWERS = (*COMPARTMENTS, NOT_YEAST, "blur")
"""What the classifier gives for a cell: probabilities, and its blur as a share of the diameter."""

PUNCTATE = ("Golgi", "endosome", "peroxisome", "lipid particle", "actin", "spindle pole")

# Most of the proteome lies in these, so they were simulated more often and win a close contest.
_COMMON = {"cytoplasm": 2.0, "nucleus": 2.0, "mitochondrion": 1.4, "ER": 1.3}
_WEIGHTS = [_COMMON.get(name, 1.0) for name in COMPARTMENTS]
PRIOR = tuple(weight / sum(_WEIGHTS) for weight in _WEIGHTS)

BUILT_IN = "built-in reference"
CATALOG = "catalog"
"""The two sources of a compartment's name, which is always shown with its source."""
