"""Separates what moves from what does not in video."""
