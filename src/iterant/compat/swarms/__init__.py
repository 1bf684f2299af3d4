"""`IterativeReflectiveExpansion`: the search of `explore`, with the interface of Swarms' class."""

from iterant.compat.swarms.reasoner import IterativeReflectiveExpansion

__all__ = ["IterativeReflectiveExpansion"]
