"""Array operations for the CPU and the GPU. Knows nothing of video."""
