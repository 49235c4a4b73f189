"""A Strands model with no language model in it: it plans by rule and answers in quotations."""

from research.models.extractive.model import ExtractiveModel

__all__ = ["ExtractiveModel"]
