"""Rules as a user's own package would supply them."""

import numpy as np

from wocbots.crowd.rules import Count, Rules
from wocbots.data.arrays import sigmoid


class LoudestVoice(Rules):
    """Each row goes to whichever agent is surest of it."""

    def count(self, crowd, transcript):
        said = np.nan_to_num(transcript.opinions[0]).astype(float)
        shares = said * (np.arange(len(said))[:, None] == np.abs(said).argmax(axis=0))
        return Count(sigmoid(shares.sum(axis=0)), shares)
