"""The error that users are meant to read."""


class FruganError(Exception):
    """Bad input or an impossible setting. The message names the cause and says what to change."""
