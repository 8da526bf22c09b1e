"""A short formula fitted where the classes meet (Zenkov)."""
