"""The one exception that stands for a user's mistake."""


class UserError(Exception):
    """A problem that the user can put right. The message names the cause and the cure."""
