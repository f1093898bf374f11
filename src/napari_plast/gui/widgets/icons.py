"""The icons of the correction tools, drawn in the colour of the viewer's text."""

from qtpy.QtCore import QByteArray, Qt
from qtpy.QtGui import QIcon, QPainter, QPixmap
from qtpy.QtSvg import QSvgRenderer

_SIDE = 64
_CELL = '<circle cx="12" cy="12" r="9"/>'
_SHAPES = {
    "Add": _CELL + '<path d="M12 8v8M8 12h8"/>',
    "Delete": _CELL + '<path d="M9 9l6 6M15 9l-6 6"/>',
    "Merge": '<path d="M12 7.5a6.2 6.2 0 1 0 0 9a6.2 6.2 0 1 0 0-9z"/>',
    "Split": '<path d="M8.5 5a7.3 7.3 0 0 0 0 14M15.5 5a7.3 7.3 0 0 1 0 14M12 1.5v21"/>',
    "Link bud": '<circle cx="9" cy="15" r="7"/><circle cx="18" cy="6" r="4"/><path d="M9 15l9-9"/>',
    "Exclude": _CELL + '<path d="M5.7 18.3L18.3 5.7"/>',
    "Brush": '<path d="M21 3L10 11l3 3zM9 13c-5 0-2 5-6 8c6 0 9-2 8-6z"/>',
    "Eraser": '<path d="M8 20l-5-5L14 4l7 7l-9 9zM8 10l7 7M12 20h9"/>',
    "Delete region": '<rect x="2" y="4" width="20" height="16" rx="6" stroke-dasharray="2 3.5"/>'
    '<path d="M9 9l6 6M15 9l-6 6"/>',
    "Undo": '<path d="M8 4L3 9l5 5M3 9h12a5.5 5.5 0 0 1 0 11h-5"/>',
    "Redo": '<path d="M16 4l5 5l-5 5M21 9H9a5.5 5.5 0 0 0 0 11h5"/>',
    "Automatic": '<path d="M3 21L14 10M17 2v3M17 10v3M22 7h-3M11 7h3M20.5 3.5l-1 1"/>',
}


def draw_icon(name: str, colour: str) -> QIcon:
    """Give a tool's icon."""
    svg = (
        f'<svg viewBox="0 0 24 24" fill="none" stroke="{colour}" stroke-width="1.7" '
        f'stroke-linecap="round" stroke-linejoin="round">{_SHAPES[name]}</svg>'
    )
    pixmap = QPixmap(_SIDE, _SIDE)
    pixmap.fill(Qt.GlobalColor.transparent)
    painter = QPainter(pixmap)
    QSvgRenderer(QByteArray(svg.encode())).render(painter)
    painter.end()
    return QIcon(pixmap)
