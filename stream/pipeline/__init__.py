"""Joins a source, the model, an effect and a sink."""
