"""Tables in text files, Parquet and workbooks: one reader, a sample to learn from, and sinks for results."""
