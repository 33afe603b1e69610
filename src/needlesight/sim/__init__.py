"""Simulated scanners, tissue and needles, for training, the demo and tests."""
