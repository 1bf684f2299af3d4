"""`IterativeReflectiveExpansion`: the search of `explore`, with the interface of Swarms' class."""

from iterant.expansion.reasoner import IterativeReflectiveExpansion

__all__ = ["IterativeReflectiveExpansion"]
