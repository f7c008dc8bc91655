"""Sources that never end and never wait, and outputs that may stall or vanish."""
