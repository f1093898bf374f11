"""The bar of correction tools."""

from collections.abc import Callable
from functools import partial

from napari.utils.theme import get_theme
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QSizePolicy, QToolButton

from napari_plast.gui.editing import AUTOMATIC_KEY
from napari_plast.gui.viewer.tools import TOOLS
from napari_plast.gui.widgets.controls import Panel, enable, set_tip
from napari_plast.gui.widgets.icons import draw_icon
from napari_plast.gui.wording import NEEDS_OUTLINES
from napari_plast.gui.workbench import Workbench

_IN_A_ROW = 6


class Toolbar(Panel):
    """The tools, undo and redo. Its size never changes."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, margin=0)
        editor, tools = bench.on_view.editor, bench.on_view.tools
        self.buttons: dict[str, QToolButton] = {}
        self._grid = self.add_grid(_IN_A_ROW)
        for name, tool in TOOLS.items():
            self._add_tool(name, partial(tools.choose, name), f"{tool.hint} ({tool.key})")
        self._add_tool("Undo", partial(editor.step, -1), "Ctrl-Z")
        self._add_tool("Redo", partial(editor.step, 1), "Ctrl-Shift-Z")
        self._add_tool(
            "Automatic",
            partial(editor.apply, lambda view: None),
            f"Go back to the automatic outlines. ({AUTOMATIC_KEY})",
        )
        tools.chosen.connect(self._refresh)
        bench.on_view.changed.connect(self._refresh)
        bench.viewer.events.theme.connect(self._colour)
        self._colour()
        self._refresh()

    def _add_tool(self, name: str, action: Callable[[], object], tip: str) -> None:
        button = QToolButton()
        button.setText(name.replace("Delete region", "Region"))
        set_tip(button, tip)
        button.setCheckable(name in TOOLS)
        button.setIconSize(QSize(22, 22))
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        # A button must not take the keyboard from the canvas, where the shortcuts are bound.
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.clicked.connect(self.guard(action))
        self._grid.addWidget(button, *divmod(len(self.buttons), _IN_A_ROW))
        self.buttons[name] = button

    def _colour(self) -> None:
        theme = get_theme(self.bench.viewer.theme)
        self.setStyleSheet(
            f"QToolButton {{ background: {theme.primary.as_hex()}; border: 0; border-radius: 3px;"
            " padding: 3px 0 1px 0; font-size: 11px }"
            f"QToolButton:hover {{ background: {theme.highlight.as_hex()} }}"
            f"QToolButton:checked {{ background: {theme.current.as_hex()} }}"
            f"QToolButton:disabled {{ background: {theme.foreground.as_hex()}; color: #8a929c }}"
        )
        for name, button in self.buttons.items():
            button.setIcon(draw_icon(name, theme.text.as_hex()))

    def _refresh(self) -> None:
        editor, view = self.bench.on_view.editor, self.bench.on_view.view
        obstacles = {
            "Undo": editor.find_obstacle(-1),
            "Redo": editor.find_obstacle(1),
            "Automatic": "" if view and view.corrected else "These are the automatic outlines.",
        }
        for name, button in self.buttons.items():
            lack = "" if editor.outlines else NEEDS_OUTLINES
            enable(button, lack or obstacles.get(name, ""))
            button.setChecked(name == self.bench.on_view.tools.name)
