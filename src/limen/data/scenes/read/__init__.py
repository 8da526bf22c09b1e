"""Raster files and arrays: what they declare, and their pixels."""
