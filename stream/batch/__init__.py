"""Converts every video under a folder, in worker processes here or on a Ray cluster."""
