"""The embedded model: llama.cpp, with weights from a file, a folder or the Hugging Face hub."""

from iterant.models.local.model import LocalModel

__all__ = ["LocalModel"]
