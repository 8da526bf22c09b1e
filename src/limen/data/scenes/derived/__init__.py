"""Features that are worked out from bands: several dates as one, spectral indices and categories."""
