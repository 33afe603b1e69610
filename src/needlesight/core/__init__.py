"""Types and geometry that every other package shares."""
