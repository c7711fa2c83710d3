"""Batched passes of a model, its encoded text, trajectories and images."""

from engine.sampling.denoiser import Denoiser, Pass, Query
from engine.sampling.images import MOST_PROMPTS, SEEDS, Rows, draw, grid, labelled, pairs, sample_lora
from engine.sampling.text_statistics import OnIndexed, TextStatistics, Tokens, load_statistics
from engine.sampling.trajectory import Trajectory, TrajectoryState

__all__ = [
    "MOST_PROMPTS",
    "SEEDS",
    "Denoiser",
    "OnIndexed",
    "Pass",
    "Query",
    "Rows",
    "TextStatistics",
    "Tokens",
    "Trajectory",
    "TrajectoryState",
    "draw",
    "grid",
    "labelled",
    "load_statistics",
    "pairs",
    "sample_lora",
]
