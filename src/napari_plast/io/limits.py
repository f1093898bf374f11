"""How much is read of one image or table. Larger input is refused before the memory is taken."""

from napari_plast.errors import Remedy

MAX_PLANE_PIXELS = 100_000_000
MAX_STACK_PIXELS = 2_000_000_000
"""The most pixels in one channel's Z-stack, which is read a plane at a time."""

MAX_PLANES = 1_000
MAX_FRAMES = 10_000
"""The most frames of one position, if all are to be measured."""

MAX_TABLE_BYTES = 200_000_000
"""The unpacked size of a table that is read whole: a manifest, catalog or plate map."""

MAX_FEATURE_TABLE_BYTES = 10_000_000_000
MAX_FEATURE_VALUES = 500_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
"""The unpacked size of a workbook, whose XML is several times as large as the same text."""

MAX_TABLE_CELLS = 25_000_000


def explain_large_stack(planes: int, height: int, width: int) -> str:
    """Say which limit one channel's stack is past, as the end of a sentence about it, if any."""
    if planes > MAX_PLANES:
        return (
            f"has {planes:,} planes, past the limit of {MAX_PLANES:,}; leave some out or, if they "
            f"are time points, say so with {Remedy.AXES} or {Remedy.PATTERN}"
        )
    if height * width > MAX_PLANE_PIXELS or planes * height * width > MAX_STACK_PIXELS:
        return (
            f"has {planes} × {width:,} × {height:,} px, past the limit of {MAX_PLANE_PIXELS:,} in "
            f"a plane and {MAX_STACK_PIXELS:,} in a stack; cut it into fields"
        )
    return ""
