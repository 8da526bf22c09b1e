"""Numbers, dates, names and labels as people type them."""
