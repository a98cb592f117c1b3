"""The Dash app that shows atlases."""

from explorer.cli import serve

__all__ = ["serve"]
