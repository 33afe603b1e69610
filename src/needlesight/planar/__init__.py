"""The needle in 2D frames."""
