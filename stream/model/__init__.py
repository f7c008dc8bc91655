"""The layered model, written once for any device."""
