"""The records that pass between packages, the metric catalogue and the settings."""
