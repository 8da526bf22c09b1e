"""Tables and scenes as sources and sinks of blocks; labels; files of questions. Knows no method."""
