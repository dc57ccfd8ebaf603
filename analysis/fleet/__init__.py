"""Many cases at once: by night, as an index for each model, and as curves."""
