"""From scenes and labels to a fitted model."""
