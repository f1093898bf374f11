"""What the settings of every step share."""

from pydantic import BaseModel, ConfigDict


class StepSettings(BaseModel):
    """Frozen settings of one step.

    One model feeds the napari form (``title`` is the label, with its unit; ``description`` is
    the tooltip), the saved file and the key that decides whether a result can be reused.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
