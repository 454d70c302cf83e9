"""Policies as a user's own package would supply them."""

import os
import time
from pathlib import Path

import numpy as np


def hug_the_wall(view):
    return sorted(view.options)


def leap(view):
    """Cheats: asks for the farthest cell, which is never one step away."""
    steps = view.venue.plan.distances(view.positions[view.me])
    return [max(steps, key=steps.get)]


def crash(*given):
    raise ZeroDivisionError("a cell value")


def squeamish(opinion):
    """Fails on a batch that holds a row which its agent sits out."""
    if np.isnan(opinion).any():
        raise ValueError("a blank")
    return opinion


def nonsense(opinion):
    return opinion[:-1]


def tripped_step(view, argument):
    _trip(Path(argument))
    if Path(f"{argument}-slowly").exists():
        time.sleep(0.9)
    return view.options


def tripped_meeting(me, other, argument):
    _trip(Path(argument))
    return True


def _trip(order):
    """Signal a process once, in the very middle of a round, if a test has left its id in this file."""
    if order.exists():
        pid, number = map(int, order.read_text().split())
        order.unlink()
        os.kill(pid, number)


def shout(opinion):
    return 100 * opinion


def overreact(listener, speaker):
    return 100 * listener.belief
