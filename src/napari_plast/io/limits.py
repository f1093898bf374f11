"""How much is read from one file. Larger input is refused before the memory is taken."""

MAX_PLANE_PIXELS = 100_000_000
MAX_STACK_PIXELS = 2_000_000_000
"""Of one channel's Z-stack, which is read a plane at a time."""

MAX_TABLE_BYTES = 200_000_000
"""Unpacked, for tables read as text: manifests, catalogs, labels and plate maps."""

MAX_FEATURE_TABLE_BYTES = 10_000_000_000
MAX_FEATURE_VALUES = 500_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
"""Unpacked. A workbook's XML takes several times the room of the same table as text."""

MAX_TABLE_CELLS = 25_000_000
