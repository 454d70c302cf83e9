"""Policies as a user's own package would supply them."""

import os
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
    return view.options


def tripped_truth(opinion, argument):
    _trip(Path(argument))
    return opinion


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
