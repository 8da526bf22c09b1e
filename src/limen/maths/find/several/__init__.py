"""Finding several classes at once."""
