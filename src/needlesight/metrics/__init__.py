"""Errors against labels, and their summaries."""
