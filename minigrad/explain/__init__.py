"""Showing a backward pass, and finding training mistakes, by watching the engine. Start with `story`."""

from minigrad.explain.story import Story, explain

__all__ = ["Story", "explain"]
