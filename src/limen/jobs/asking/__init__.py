"""The round of questions and answers."""
