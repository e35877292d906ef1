"""The error that users can fix themselves."""


class InputError(Exception):
    """Bad input or config. The message names the file, the place, the cause and the fix."""
