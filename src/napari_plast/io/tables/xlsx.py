"""Writing a workbook of one sheet, which is a zip file of XML (ECMA-376).

XlsxWriter and openpyxl make an object for each value, and take several seconds for the million
values of one plate's cells. Here Arrow spells a whole column of numbers at once.
"""

import math
import re
from collections.abc import Iterator
from html import escape
from itertools import chain, islice, product
from pathlib import Path
from string import ascii_uppercase
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from napari_plast.errors import PlastError

_MOST_ROWS, _MOST_COLUMNS, _MOST_LETTERS = 1_048_576, 16_384, 32_767
# A larger member needs the Zip64 format, which not every spreadsheet opens.
_MOST_BYTES = 2_000_000_000
_ROWS_AT_ONCE = 2000
# What XML cannot hold is written as _x0001_, and so is the underscore of text that looks like that.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f"{_SCHEMAS}/spreadsheetml/2006/main"
_LINKS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
# Style 1 has the format of text (49), with which a name stays text even when its cell is edited.
_FIXED_PARTS = {
    "[Content_Types].xml": f"""<Types xmlns="{_SCHEMAS}/package/2006/content-types">
<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
<Default Extension="xml" ContentType="application/xml"/>
<Override PartName="/xl/workbook.xml" ContentType="{_TYPE}.sheet.main+xml"/>
<Override PartName="/xl/styles.xml" ContentType="{_TYPE}.styles+xml"/>
<Override PartName="/xl/worksheets/sheet1.xml" ContentType="{_TYPE}.worksheet+xml"/></Types>""",
    "_rels/.rels": f"""<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">
<Relationship Id="rId1" Type="{_LINKS}/officeDocument" Target="xl/workbook.xml"/>
</Relationships>""",
    "xl/_rels/workbook.xml.rels": f"""<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">
<Relationship Id="rId1" Type="{_LINKS}/worksheet" Target="worksheets/sheet1.xml"/>
<Relationship Id="rId2" Type="{_LINKS}/styles" Target="styles.xml"/></Relationships>""",
    "xl/workbook.xml": f"""<workbook xmlns="{_MAIN}" xmlns:r="{_LINKS}">
<bookViews><workbookView/></bookViews>
<sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>""",
    "xl/styles.xml": f"""<styleSheet xmlns="{_MAIN}">
<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>
<fills count="2"><fill><patternFill patternType="none"/></fill>
<fill><patternFill patternType="gray125"/></fill></fills>
<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>
<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>
<cellXfs count="2"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>
<xf numFmtId="49" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/></cellXfs>
<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>
</styleSheet>""",
}
_SHEET_START = f"""{_DECLARATION}<worksheet xmlns="{_MAIN}"><sheetViews>
<sheetView workbookViewId="0">
<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>
</sheetView></sheetViews><sheetData>"""


def write_xlsx(chunks: Iterator[pd.DataFrame], path: Path) -> None:
    """Write chunks with the same columns under a frozen header. Text is never a formula."""
    first = next(chunks)
    header = pd.DataFrame([list(map(str, first.columns))], dtype=object)
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as book:
        for name, content in _FIXED_PARTS.items():
            with book.open(name, "w") as part:
                part.write((_DECLARATION + content).encode())
        with book.open("xl/worksheets/sheet1.xml", "w") as sheet:
            size, rows = sheet.write(_SHEET_START.encode()), 0
            for chunk in chain([header, first], chunks):
                _require_room(rows + len(chunk), chunk.shape[1], size)
                for start in range(0, len(chunk), _ROWS_AT_ONCE):
                    text = _spell_rows(chunk.iloc[start : start + _ROWS_AT_ONCE], rows + start + 1)
                    _require_room(rows, chunk.shape[1], size := size + len(text))
                    sheet.write(text)
                rows += len(chunk)
            sheet.write(b"</sheetData></worksheet>")


def _require_room(rows: int, columns: int, size: int) -> None:
    if rows > _MOST_ROWS or columns > _MOST_COLUMNS or size > _MOST_BYTES:
        raise PlastError(
            f"A worksheet holds only {_MOST_ROWS:,} rows, {_MOST_COLUMNS:,} columns and "
            f"{_MOST_BYTES // 10**9} GB: write this table as .csv or .parquet."
        )


def _spell_rows(table: pd.DataFrame, first_row: int) -> bytes:
    numbers = pa.array(map(str, range(first_row, first_row + len(table))))
    names = ("".join(own) for size in (1, 2, 3) for own in product(ascii_uppercase, repeat=size))
    cells = [
        # A missing value makes its whole cell null, and nulls are skipped below.
        pc.binary_join_element_wise(f'<c r="{name}', numbers, *_spell_column(column), "</c>", "")
        for name, (_, column) in zip(islice(names, table.shape[1]), table.items(), strict=True)
    ]
    rows = pc.binary_join_element_wise(
        '<row r="', numbers, '">', *cells, "</row>", "", null_handling="skip"
    )
    return "".join(rows.to_pylist()).encode()


def _spell_column(column: pd.Series) -> tuple[str | pa.Array, ...]:
    """Give, in pieces, what stands in each cell after its place."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        values = column.to_numpy()
        if not np.isinf(values).any():
            return '"><v>', pa.array(values, from_pandas=True).cast(pa.string()), "</v>"
    return (pa.array(map(_spell_cell, column), pa.string()),)


def _spell_cell(value: object) -> str | None:
    if pd.api.types.is_scalar(value) and (pd.isna(value) or value == ""):
        return None
    if isinstance(value, bool | np.bool_):
        return f'" t="b"><v>{int(value)}</v>'
    if isinstance(value, int | float | np.number) and math.isfinite(value):
        return f'"><v>{value}</v>'
    text = _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value)[:_MOST_LETTERS])
    return f'" s="1" t="inlineStr"><is><t xml:space="preserve">{escape(text, False)}</t></is>'
