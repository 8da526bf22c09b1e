"""Rasters as a source of blocks, the labels drawn on them, and the maps made from them."""
