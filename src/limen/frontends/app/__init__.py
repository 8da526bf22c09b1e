"""The page of `limen label`."""
