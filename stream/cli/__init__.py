"""Commands, progress and messages."""
