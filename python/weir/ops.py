"""The op vocabulary, made from the engine's table. Each function runs at once, or adds a node to a graph."""

from weir._vocabulary import vocabulary

_functions = vocabulary()
globals().update(_functions)
__all__ = list(_functions)
