"""The background memory of a camera that stays in place."""
