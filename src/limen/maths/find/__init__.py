"""One class from its examples and unlabelled rows (Jeon and Landgrebe)."""
