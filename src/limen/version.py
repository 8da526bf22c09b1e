"""The release, apart from the package's front door so that any layer may import it."""

__version__ = "0.2.0"
