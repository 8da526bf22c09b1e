"""Choosing a formula's terms."""
