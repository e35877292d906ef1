"""Pages from an exported policy, in Python and over HTTP. Nothing here imports torch."""

from slatewise.components.serving.recommender import Recommender

__all__ = ["Recommender"]
