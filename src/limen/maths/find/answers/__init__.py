"""Learning from answers, and choosing the questions."""
