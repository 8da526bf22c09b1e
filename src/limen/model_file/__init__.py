"""The model file, and its schema."""
