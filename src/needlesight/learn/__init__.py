"""The network and its training. Needs the `train` extra."""
