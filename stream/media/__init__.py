"""Sources and sinks: frames from files, and pictures into files."""

from layerflow.media.files import open_sink, open_source
from layerflow.media.frame import Frame
from layerflow.media.sink import Sink
from layerflow.media.source import DamagedInputError, Source

__all__ = ["DamagedInputError", "Frame", "Sink", "Source", "open_sink", "open_source"]
