"""The one error that front ends show to the user without a traceback."""


class PlastError(Exception):
    """Something the user can put right. The message is one sentence: what, why, and the way out."""

    @property
    def lines(self) -> tuple[str, ...]:
        """The message, followed by any lines that offer choices."""
        return (str(self),)
