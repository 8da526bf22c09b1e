"""Auditing a result: drawing a sample, pairing it with the truth, and estimating accuracy and area."""
