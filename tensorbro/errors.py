"""The one exception that stands for a user's mistake."""


class UserError(Exception):
    """A problem that the user can put right. The message names the cause and the cure."""


class StoreError(UserError):
    """memory.db cannot be used. The message names the owner's file, so it is not for visitors."""


class MissingSource(UserError):
    """What --data names is not there."""
