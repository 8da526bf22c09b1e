"""Each summary in plain words."""
