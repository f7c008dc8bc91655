"""Cues: log-odds for the front layer, added to the mean-field update. Absent evidence is 0."""
