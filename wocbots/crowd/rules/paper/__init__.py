"""The rules of Grimes and Breen (2019): agents sway each other in meetings, and then vote."""

from wocbots.crowd.arena.talking import Stance

__all__ = ["Stance"]
