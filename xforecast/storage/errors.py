"""Why a saved model cannot be loaded."""


class ModelFileError(ValueError):
    """A file cannot be loaded: it is damaged, foreign or newer, or holds untrusted types.

    Examples
    --------
    >>> import xforecast as xf
    >>> xf.load(xf.__file__)
    Traceback (most recent call last):
    xforecast.storage.errors.ModelFileError: ... is not a saved xforecast model. ...
    """


class NewerFileError(Exception):
    """A sound file holds something that only a later release knows. The message says what."""
