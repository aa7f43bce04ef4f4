"""Makes one HTML page from surveys. It needs only the standard library of Python 3.9."""


class ReportError(Exception):
    """A failure whose message is all that the user needs."""
