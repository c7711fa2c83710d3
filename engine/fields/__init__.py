"""Stand-ins for a model that train in milliseconds."""

from engine.fields.base import Trial, try_rules, unjudged
from engine.fields.fixture.field import Fixture
from engine.fields.fixture.words import unknown_words
from engine.fields.forecast import Cast, Forecast
from engine.fields.geometry import DIMENSIONS, words_geometry
from engine.fields.measured import FeatureCache, PromptFeatures

__all__ = [
    "DIMENSIONS",
    "Cast",
    "FeatureCache",
    "Fixture",
    "Forecast",
    "PromptFeatures",
    "Trial",
    "try_rules",
    "unjudged",
    "unknown_words",
    "words_geometry",
]
