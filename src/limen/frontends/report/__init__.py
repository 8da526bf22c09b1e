"""One self-contained page on a run of find, fit or check."""
