"""The one error that front ends show to the user without a traceback."""


class PlastError(Exception):
    """Something the user can put right. The message is one sentence: what, why, and the way out.

    Attributes
    ----------
    ways_out
        Options, such as ``--add``, that would let it pass. The window offers them as buttons.
    """

    def __init__(self, message: str, ways_out: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.ways_out = ways_out

    @property
    def lines(self) -> tuple[str, ...]:
        """The message, followed by any lines that offer choices."""
        return (str(self),)
