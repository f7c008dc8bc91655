"""The errors that layerflow raises on purpose. Each message is one line, fit to show to a user."""


class LayerflowError(Exception):
    """The root of all of them."""


class InputError(LayerflowError, ValueError):
    """A frame, file or option that can't be used."""


class OutputError(LayerflowError, OSError):
    """An output that can't be written."""


class DeviceError(LayerflowError, RuntimeError):
    """A device that is missing or does not work."""


class ModelError(LayerflowError, RuntimeError):
    """A neural model that can't be fetched, loaded or run."""
