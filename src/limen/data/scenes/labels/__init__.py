"""Shapes and label rasters on a scene's grid."""
