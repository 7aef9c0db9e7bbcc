"""What the package raises and warns."""


class InputError(ValueError):
    """The input cannot give a trustworthy result. The message names the cause and the remedy."""


class DataWarning(UserWarning):
    """The input is valid, but looks like a mistake."""
