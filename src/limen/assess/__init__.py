"""Accuracy and area: from a sample that is drawn from a result and paired with the truth, or from answers."""
