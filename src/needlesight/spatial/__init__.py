"""The needle in 3D volumes."""
