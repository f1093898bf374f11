"""The words in the canvas's lower corner.

napari's text overlay builds its shader anew whenever the words change, which slows a slider.
"""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QWidget

_MARGIN = 8


class CornerText(QLabel):
    """It is hidden while it has no words, or while cells are to be judged blind."""

    def __init__(self, surface: QWidget) -> None:
        super().__init__(surface)
        self._surface, self._is_blind = surface, False
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("color: white; background: rgba(0, 0, 0, 150); padding: 4px")
        self.hide()

    def write(self, *lines: str) -> None:
        """Show those of some lines that are not empty."""
        self.setText("\n".join(filter(None, lines)))
        self.place()

    def set_blind(self, is_blind: bool) -> None:
        """Keep the words from the user, or show them again."""
        self._is_blind = is_blind
        self.place()

    def place(self) -> None:
        """Move into the corner, as after the canvas has changed its size."""
        self.adjustSize()
        self.move(_MARGIN, self._surface.height() - self.height() - _MARGIN)
        self.setVisible(bool(self.text()) and not self._is_blind)
