"""Questions to a person: what can be asked about, and the files that carry them there and back."""
