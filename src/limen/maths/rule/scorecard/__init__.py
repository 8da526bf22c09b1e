"""Scorecards: whole points for ranges and categories, a cut-off, and a table from points to risk."""
