"""The reasons for verdicts: each agent's share is divided among its columns, and the biggest parts are named.

Parts with the same words are summed over the agents. A row may get fewer reasons than were asked for, since weak parts
are dropped. If the base rate alone gives the prediction, the reason is that nothing stood out.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pushes import Wording
from wocbots.crowd.rules.registry import rules_of
from wocbots.crowd.tally import tally
from wocbots.crowd.transcript import Transcript
from wocbots.data.arrays import Floats
from wocbots.data.cells import Categories
from wocbots.data.spelling import fold

LEAST_PART = 0.05  # of the first reason's push, below which a later one is more likely noise
NO_REASON = "nothing stood out"  # for a verdict that the base rate alone would have given
SLIGHT = 0.125  # of a usual share

Reasons = tuple[Categories, ...]  # each row's first reason, then its second and so on; blank after its last


def reasons_for(
    crowd: Crowd, transcript: Transcript, threshold: float, most: int, may_explain: bool = True
) -> Reasons:
    """Return what pushed each row toward its verdict, strongest first. The transcript must hold the agents' pushes.

    A class is weighed against the runner-up, and a number against the average.
    By varying its own cells, a caller could measure a party's push against theirs, and so have its opinion.
    Unless it `may_explain`, its own reasons are therefore ranked against estimates of the parties'.
    """
    if not most:
        return ()
    tallied = tally(crowd, transcript)
    figure, line = tallied.verdicts.probability, crowd.target.line(tallied.scores)
    along = line.along(tallied.shares)
    is_positive = crowd.target.is_positive(figure, along.sum(axis=0), threshold)
    side = np.where(is_positive, 1, -1) * ~np.isnan(figure)  # 0 for no verdict
    shares = dict(zip(transcript.context.roster, along, strict=True))
    pushes = (
        replace(each, values=line.along(each.values)) if each.has_figures else each
        for each in transcript.pushes
    )
    transcript = replace(transcript, pushes=tuple(pushes))
    parties = {name: share for name, share in shares.items() if crowd.agent(name).party}
    if may_explain or len(parties) in (0, len(shares)):
        toward = _toward_verdicts(crowd, transcript, shares, side)
    else:
        own = {name: share for name, share in shares.items() if name not in parties}
        toward = _toward_verdicts(crowd, transcript, own, side)
        theirs = _toward_verdicts(crowd, transcript, parties, side)
        net = side * sum(parties.values())
        for text, estimate in _estimated(theirs, net, rules_of(crowd).usual_share).items():
            toward[text] = np.maximum(toward.get(text, 0), 0) + estimate
    texts = sorted(toward)
    strength = np.vstack([*(toward[text] for text in texts), np.zeros((most, transcript.rows))])
    codes = np.argsort(-strength, axis=0, kind="stable")[:most]
    ranked = np.take_along_axis(strength, codes, axis=0)
    codes[ranked <= LEAST_PART * ranked[0]] = -1
    codes[0, (codes[0] < 0) & (side != 0)] = len(texts)
    return tuple(Categories((*texts, NO_REASON), each) for each in codes)


def reasons_of(reasons: Reasons, row: int) -> tuple[str, ...]:
    return tuple(each.names[each.codes[row]] for each in reasons if each.codes[row] >= 0)


def _estimated(toward: Mapping[str, Floats], net: Floats, usual: float) -> dict[str, Floats]:
    """Estimate pushes from only the true ones' sides, order and `net` sum, and which of them are slight.

    The second is half as hard as the first, the third a third, and so on. Parties that cancel out are taken to
    push a `usual` share each way.
    """
    texts = sorted(toward)
    true = np.array([toward[text] for text in texts])
    places = np.argsort(-true, axis=0, kind="stable").argsort(axis=0)
    parts = (true > LEAST_PART * true.max(axis=0).clip(min=0)) / (1 + places)
    for_it = true.clip(min=0).sum(axis=0)
    are_divided = np.minimum(for_it, for_it - net) > SLIGHT * usual
    gross = np.where(are_divided, (net + np.hypot(net, 2 * usual)) / 2, net.clip(min=0))
    return dict(zip(texts, parts * _ratio(gross, parts.sum(axis=0)), strict=True))


def _toward_verdicts(
    crowd: Crowd, transcript: Transcript, shares: Mapping[str, Floats], side: Floats
) -> dict[str, Floats]:
    """Return each text's push toward the verdict. It counts only if an agent behind it has a share that way too."""
    totals: dict[str, Floats] = defaultdict(lambda: np.zeros(transcript.rows))
    backed = defaultdict[str, Floats](lambda: np.zeros(transcript.rows))
    for name, share in shares.items():
        for wording, part in parts_of_share(crowd, transcript, name, share):
            for text, rows in ((wording.positive, side > 0), (wording.negative, side < 0)):
                totals[text] += part * side * rows
                backed[text] += rows & (share * side > 0) & (part != 0)
    return {text: np.where(backed[text] > 0, total, 0) for text, total in totals.items() if text}


def parts_of_share(
    crowd: Crowd, transcript: Transcript, name: str, share: Floats
) -> Iterator[tuple[Wording, Floats]]:
    """Yield parts that add up to the agent's share. What its columns don't explain goes under its party, if any."""
    party, place = crowd.agent(name).party, list(transcript.context.roster).index(name)
    spoken = np.where(np.isnan(transcript.opinions[0, place]), 0, share)
    pushes = _weighed_pushes(crowd, transcript, name)
    parts = fitted_to(spoken, np.array(list(pushes.values()))) if len(pushes) > 1 else [spoken] * len(pushes)
    for wording, part in zip(pushes, parts, strict=True):
        words = (
            Wording(wording.positive or party, wording.negative or party)
            if party
            else _reworded(crowd, wording)
        )
        if crowd.target.shape and words.positive != words.negative:  # no class is the positive one
            words = Wording(party, party) if party else wording
        yield words, part
    unheld = np.where(transcript.unheld[place], share, 0)
    yield Wording(*[f"{party} holds no record"] * 2), unheld
    blank = share - spoken - unheld
    yield Wording(*[f"{party or ', '.join(crowd.agent(name).columns)}: left blank"] * 2), blank
    rest = spoken - sum(parts)
    yield Wording(party, party), np.where(np.isclose(rest, 0, atol=1e-5), 0, rest)


def _reworded(crowd: Crowd, wording: Wording) -> Wording:
    """Replace column names with the crowd's words for them, which may be keyed by an earlier table's headers."""
    words = {fold(name): each for name, each in crowd.schema.wordings.items()} | dict(crowd.schema.wordings)
    positive, negative = (
        words.get(name, words.get(fold(name), Wording())) for name in (wording.positive, wording.negative)
    )
    return Wording(positive.positive or wording.positive, negative.negative or wording.negative)


def _weighed_pushes(crowd: Crowd, transcript: Transcript, name: str) -> dict[Wording, Floats]:
    """Sum the agent's pushes over its opinion and second thoughts, each at its weight in the pool."""
    pool, summed = crowd.trust.pool, defaultdict[Wording, Floats](lambda: np.zeros(transcript.rows))
    for each in transcript.pushes:
        if each.agent == name:
            weight = pool.weights[each.stage * len(pool.agents) + pool.agents.index(name)] if pool else 1
            for wording, values in zip(each.wordings, each.values, strict=True):
                summed[wording] += weight * np.nan_to_num(values)
    return summed


def fitted_to(share: Floats, pushes: Floats) -> Floats:
    """Scale pushes (columns, rows) to add up to the share, as far as they can without any changing sides.

    Those on one side are stretched, and those on the other shrunk, by the same fraction.
    """
    ups, downs = pushes.clip(min=0), (-pushes).clip(min=0)
    up, down = ups.sum(axis=0), downs.sum(axis=0)
    stretch = _ratio(share - up + down, up + down)
    new_down = np.maximum(down * (1 - stretch), -share).clip(min=0)
    fitted: Floats = ups * _ratio(share + new_down, up) - downs * _ratio(new_down, down)
    return fitted * (share != 0)


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros(len(below)), where=below > 0)
