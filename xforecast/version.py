"""The release's number, which saved files record."""

__version__ = "0.1.0"
