"""Trains a LoRA. Read `step.py`, then `loop.py`, then `run.py`."""

from engine.training.context import TrainingContext
from engine.training.features import FeatureExtractor
from engine.training.judging import judge
from engine.training.loop import TrainingLoop
from engine.training.run import run_training
from engine.training.setup import Setup, prepare
from engine.training.step import Trainer

__all__ = [
    "FeatureExtractor",
    "Setup",
    "Trainer",
    "TrainingContext",
    "TrainingLoop",
    "judge",
    "prepare",
    "run_training",
]
