"""Exception types whose messages are shown to the user."""


class PerceptionError(Exception):
    """Base class of the exceptions that this package raises deliberately."""


class InputError(PerceptionError, ValueError):
    """An image, box or setting is invalid."""


class ModelUnavailableError(PerceptionError):
    """A model is not on disk and cannot be downloaded. The message has installation instructions."""


class MissingExtraError(PerceptionError, ImportError):
    """An optional dependency is not installed. The message names its extra."""


class StoreError(PerceptionError):
    """The memory file could not be read or written, and is unchanged."""
