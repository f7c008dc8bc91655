"""Sources and sinks, on PyAV."""
