"""Several motions: a layer for each thing that moves on its own."""
