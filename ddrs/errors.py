"""The one exception that is shown without a traceback."""


class UserError(Exception):
    """A fault that the user can mend. Its message names the cause and the cure."""
