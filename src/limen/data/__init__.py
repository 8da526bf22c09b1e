"""Tables and scenes as sources and sinks of blocks; labels; the model file. Knows no method."""
