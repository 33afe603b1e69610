"""Labelled clips, and the label formats of other tools."""
