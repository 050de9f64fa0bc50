"""Runs a family's phases. It knows no method by name."""

from frugan.engine.batches import Batches
from frugan.engine.loop import Engine
from frugan.engine.schedule import Schedule
from frugan.engine.world import World, joined

__all__ = ["Batches", "Engine", "Schedule", "World", "joined"]
