"""Plain functions and frozen models on arrays. Knows nothing of files, frames or printing."""
