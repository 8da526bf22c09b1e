"""Maps of classes and scores: writing, reading, areas and regions."""
