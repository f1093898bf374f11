"""Forms: one step's settings, built from its model, and a few questions in a dialog."""

from collections.abc import Collection, Iterable
from typing import Any, Literal, get_args, get_origin

from magicgui import widgets
from pydantic.fields import FieldInfo
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QGridLayout, QWidget

from napari_plast.gui.widgets.controls import make_label, make_note, set_tip
from napari_plast.gui.wording import CHOICE_WORDS
from napari_plast.settings.base import StepSettings


class SettingsForm(QWidget):
    """A labelled control with a tooltip for each setting. The model validates what is entered."""

    valueChanged = Signal()

    def __init__(
        self,
        model: type[StepSettings],
        names: Collection[str],
        choices: dict[str, tuple[str, ...]] | None = None,
    ) -> None:
        super().__init__()
        self.controls: dict[str, Any] = {}
        self._is_being_set = False
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(3)
        grid.setColumnStretch(0, 1)
        for row, name in enumerate(names):
            about = model.model_fields[name]
            control = self.controls[name] = _make_control(about, (choices or {}).get(name))
            label = make_label(about.title or name)
            for column, part in enumerate((label, control.native)):
                set_tip(part, about.description or "")
                grid.addWidget(part, row, column)
            control.native.setFixedWidth(150)
            is_typed = isinstance(control, widgets.LineEdit)
            if is_typed and about.default is None:
                control.native.setPlaceholderText("optional")
            (control.native.editingFinished if is_typed else control.changed).connect(
                self._announce
            )

    def value(self) -> dict[str, Any]:
        """Give the values as entered; an empty box is None."""
        values = {name: control.value for name, control in self.controls.items()}
        return {name: v.strip() or None if isinstance(v, str) else v for name, v in values.items()}

    def setValue(self, settings: StepSettings) -> None:
        """Show settings, announcing nothing."""
        self._is_being_set = True
        for name, control in self.controls.items():
            value = getattr(settings, name)
            if isinstance(value, dict):
                value = "; ".join(f"{key}={down},{right}" for key, (down, right) in value.items())
            is_typed = isinstance(control, widgets.LineEdit)
            if isinstance(control, widgets.ComboBox) and value not in control.choices:
                control.set_choice(value, value)
            control.value = ("" if value is None else str(value)) if is_typed else value
        self._is_being_set = False

    def _announce(self) -> None:
        if not self._is_being_set:
            self.valueChanged.emit()


def ask_form(
    parent: QWidget, title: str, rows: Iterable[tuple[str, QWidget]], note: str = ""
) -> bool:
    """Show labelled controls, and tell whether OK was pressed.

    The controls are deleted with the dialog, so the caller must read them before it returns.
    """
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    form = QFormLayout(dialog)
    if note:
        form.addRow(make_note(note))
    for label, control in rows:
        form.addRow(make_label(label), control)
    kinds = QDialogButtonBox.StandardButton
    buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    form.addRow(buttons)
    is_accepted = bool(dialog.exec())
    dialog.deleteLater()
    return is_accepted


def _make_control(about: FieldInfo, choices: tuple[str, ...] | None) -> Any:
    kind: Any = about.annotation
    if choices or get_origin(kind) is Literal:
        values = choices or get_args(kind)
        return widgets.ComboBox(choices=[(CHOICE_WORDS.get(one, one), one) for one in values])
    if kind is bool:
        return widgets.CheckBox()
    # Numbers are typed too: a spin box would round a value such as 2.5e-4, and cannot be empty.
    return widgets.LineEdit()
