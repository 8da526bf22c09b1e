"""The scikit-learn contract: validate, then delegate to the mathematics. Knows nothing of files."""
