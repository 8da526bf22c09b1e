"""Each file format's reader, beside its writer."""
