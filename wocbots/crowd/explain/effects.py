"""Each column's effect: how a score changes along it, on average over the other columns (its partial dependence).

No training row is kept, so the other columns' cells are drawn, each on its own, from what the models know of them.
An `EffectsReport` is a ShowEffectsResponse, which is described in protos/wocbots/v1/aggregator.proto.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from wocbots.crowd.agent import ExternalModel, Model, Reading
from wocbots.crowd.answers import Batch
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.explain.notes import listed
from wocbots.crowd.link import run_now
from wocbots.crowd.local_runner import LocalLink
from wocbots.crowd.round import hold_round
from wocbots.crowd.rules import LOG_ODDS
from wocbots.crowd.rules.registry import rules_of
from wocbots.crowd.tally import tally
from wocbots.crowd.transcript import RoundContext, Transcript, transcript_of
from wocbots.data.arrays import Floats, Ints
from wocbots.data.cells import Categories, Cells, Table, take
from wocbots.data.columns.column import Column
from wocbots.data.columns.constraints import DIRECTIONS, PROTECTED, Constraints
from wocbots.data.columns.days import SECONDS_A_DAY, spell_date
from wocbots.data.columns.distribution import MOST_NAMES, distribution_known_to, names_of
from wocbots.data.columns.encoding import CategoryEncoder
from wocbots.data.spelling import fold
from wocbots.errors import InputError, StateError, did_you_mean
from wocbots.targets.registry import task_named
from wocbots.targets.scales import AddedAmounts

MOST_ROWS, FEWEST_ROWS = 128, 8  # over which an effect is averaged
CELLS = 2000  # in those rows, so that a wide table has fewer of them
BLANK, OTHERS = "(blank)", "(others)"
DEVIATIONS = "standard deviations"  # the unit of a party, which is not told the scale of the labels

# From a column's name, some rows, and which draw of the other columns each has: the scores (outputs, rows) or NaN.
Scorer = Callable[[str, Table, Ints], Floats]


@dataclass(frozen=True)
class Point:
    """One value of a column, and its effect."""

    label: str
    share: float
    effects: tuple[float, ...]
    value: float | None = None


@dataclass(frozen=True)
class ColumnEffect:
    column: str
    kind: str
    constraint: str
    importance: float
    points: tuple[Point, ...]


@dataclass(frozen=True)
class EffectsReport:
    """The effects of all the columns that the caller may see. `report["age"]` gives one."""

    subject: str
    unit: str
    outputs: tuple[str, ...]
    columns: tuple[ColumnEffect, ...]
    protected: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __getitem__(self, column: str) -> ColumnEffect:
        named = {each.column: each for each in self.columns}
        if found := named.get(column) or {fold(name): each for name, each in named.items()}.get(fold(column)):
            return found
        if fold(column) in map(fold, self.protected):
            raise InputError(f'"{column}" has no effect, since it is protected and no model reads it.')
        raise InputError(f'These models read no column "{column}". {did_you_mean(column, named)}')


def crowd_effects(crowd: Crowd, models: Mapping[str, Model]) -> EffectsReport:
    """Return the effects on the verdict of the columns that come with each request. A party's stay with it."""
    if not models:
        raise StateError(
            "The crowd has no columns but its parties', and only they see those. "
            "A party runs `wocbots effects` on its own models."
        )
    target, labels, unit = crowd.target, crowd.labels, rules_of(crowd).unit
    step, sampled = target.line(np.zeros((*target.shape, 1))).step, _sampled_opinions(crowd)

    def score(_: str, table: Table, drawn: Ints) -> Floats:
        parts = []
        for rows in np.split(
            np.arange(len(drawn)), range(crowd.rows_a_round, len(drawn), crowd.rows_a_round)
        ):
            said = {name: each.take(drawn[rows], axis=-1, mode="wrap") for name, each in sampled.items()}
            link = _AmongParties(crowd, models, Batch(len(rows), (), take(table, rows)), said=said)
            parts.append(tally(crowd, run_now(hold_round(crowd, link))).scores)
        return step * np.atleast_2d(np.concatenate(parts, axis=-1))

    parties = list(dict.fromkeys(agent.party for agent in crowd.agents if agent.party))
    how = "beside the opinions in training of" if sampled else "on a verdict without"
    note = f"These are the effects {how} {listed(parties)}. Only a party sees those of its own columns."
    return EffectsReport(
        f'the prediction of "{labels.target}"' + (f" by release {crowd.version}" if crowd.version else ""),
        target.scale.name if unit == LOG_ODDS.name else unit,
        labels.classes or (labels.positive or labels.target,),
        _effects(models.values(), score),
        _protected([crowd.schema.constraints]),
        (*([note] if parties else []), *_notes(models.values())),
    )


def party_effects(models: Mapping[str, Model], external: ExternalModel | None = None) -> EffectsReport:
    """Return the effects on a party's first opinion, which it forms before it hears anyone.

    A column that several of its agents read has the mean of its effects on theirs.
    """

    def score(column: str, table: Table, _: Ints) -> Floats:
        readers = [each for each in models.values() if column in each.encoders]
        opinions = [np.atleast_2d(Reading(each, table, {}, "").first_opinion(external)) for each in readers]
        return np.ma.masked_invalid(opinions).mean(axis=0).filled(np.nan)

    first, columns = next(iter(models.values())), _effects(models.values(), score)
    scale, outputs = task_named(first.task)().scale, len(columns[0].points[0].effects)
    return EffectsReport(
        f"the first opinion of {next(iter(models)).partition('/')[0]}",
        DEVIATIONS if isinstance(scale, AddedAmounts) else scale.name,
        tuple(f"class {place + 1}" for place in range(outputs)) if outputs > 1 else ("",),
        columns,
        _protected(each.constraints for each in models.values()),
        _notes(models.values()),
    )


@dataclass
class _AmongParties(LocalLink):
    """A link on which the parties' agents, whose models are elsewhere, repeat what they `said` on training rows."""

    said: Mapping[str, Floats] = field(default_factory=dict)  # (stages, rows)

    def absent(self) -> dict[str, str]:
        return {name: why for name, why in super().absent().items() if name not in self.said}

    async def truth(self, context: RoundContext) -> Transcript:
        here = {name: version for name, version in context.roster.items() if name not in self.said}
        said = {**(await super().truth(replace(context, roster=here))).by_author(), **self.said}
        firsts = [said[name][: self.crowd.target.outputs] for name in context.roster]
        return transcript_of(context, np.stack(firsts, axis=1))

    async def update_prediction(self, heard: Mapping[tuple[int, str], Floats]) -> list[Floats]:
        here = {(stage, name): each for (stage, name), each in heard.items() if name not in self.said}
        thoughts = iter(await super().update_prediction(here))
        return [
            self.crowd.target.at_stage(self.said[name], stage) if name in self.said else next(thoughts)
            for stage, name in heard
        ]


def _sampled_opinions(crowd: Crowd) -> dict[str, Floats]:
    """Return what the parties' agents said on the pool's sample of rows, in a random order. It may keep none."""
    if not ((pool := crowd.trust.pool) and pool.sample):
        return {}
    opinions = np.random.default_rng(0).permutation(pool.sample.opinions, axis=-1)
    return {name: opinions[:, place] for place, name in enumerate(pool.agents) if crowd.agent(name).party}


@dataclass(frozen=True)
class _Values:
    """A column's few values, as cells that a model can read."""

    column: Column
    constraint: str
    cells: Cells
    shares: Floats
    labels: list[str]

    @classmethod
    def of(cls, column: Column, model: Model) -> "_Values":
        encoder = model.encoders[column.name]
        known = model.distributions.get(column.name) or distribution_known_to(encoder)
        rule = rule if (rule := model.constraints.get(column.name, "")) in DIRECTIONS else ""
        if not isinstance(encoder, CategoryEncoder):
            return cls(column, rule, known.values, known.shares, _spelled(known.values, column))
        names, is_blank = names_of(known, encoder), np.isnan(known.values)
        labels = [
            BLANK if blank else name if name and place < MOST_NAMES else OTHERS
            for name, place, blank in zip(names, known.values, is_blank, strict=True)
        ]
        cells = Categories(tuple(name or OTHERS for name in names), np.where(is_blank, -1, range(len(names))))
        return cls(column, rule, cells, known.shares, labels)

    def drawn(self, rows: int, random: np.random.Generator) -> Ints:
        """Return places among the values, which are as common as in training and in a random order."""
        return random.permutation(np.searchsorted(self.shares.cumsum(), (np.arange(rows) + 0.5) / rows))


def _effects(models: Iterable[Model], score: Scorer) -> tuple[ColumnEffect, ...]:
    readers = {column.name: (column, model) for model in models for column in model.columns}
    columns = {name: _Values.of(*each) for name, each in readers.items()}
    rows, random = int(np.clip(CELLS // len(columns), FEWEST_ROWS, MOST_ROWS)), np.random.default_rng(0)
    others = {name: each.cells[each.drawn(rows, random)] for name, each in columns.items()}
    found = []
    for name, values in columns.items():
        own, other = np.divmod(np.arange(len(values.shares) * rows), rows)
        scores = score(name, {**take(others, other), name: values.cells[own]}, other)
        means = np.ma.masked_invalid(scores.reshape(len(scores), -1, rows)).mean(axis=-1, dtype=np.float64)
        found.append(_effect(values, means.filled(np.nan)))
    return tuple(sorted(found, key=lambda each: -each.importance))


def _effect(values: _Values, scores: Floats) -> ColumnEffect:
    """Centre the mean scores (outputs, values). A blank has none where it is all that an agent reads."""
    shares = np.where(np.isnan(scores[0]), 0, values.shares)
    weights, scores = shares / (shares.sum() or 1), np.nan_to_num(scores)
    effects, labels, points = scores - (scores @ weights)[:, None], np.array(values.labels, object), []
    for label in sorted(dict.fromkeys(labels[shares > 0]), key=lambda each: (each == BLANK, each == OTHERS)):
        among, cells = labels == label, values.cells
        value = None if isinstance(cells, Categories) or label == BLANK else float(cells[among][0])
        mean = np.average(effects[:, among], axis=1, weights=shares[among])
        points.append(Point(label, float(shares[among].sum()), tuple(mean.tolist()), value))
    importance = float((np.abs(effects) @ weights).mean())
    return ColumnEffect(values.column.name, values.column.kind, values.constraint, importance, tuple(points))


def _spelled(values: Floats, column: Column) -> list[str]:
    """Write numbers with as few digits as tell them apart."""

    def spelled(value: float, digits: int) -> str:
        if column.kind == "date":
            return spell_date(value)
        if column.kind == "time":
            minutes, seconds = divmod(round(abs(value) * SECONDS_A_DAY), 60)
            return f"{'-' if value < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        return f"{value:z,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:z,.{digits}g}"

    filled = values[~np.isnan(values)].tolist()
    digits = next(
        (each for each in range(3, 17) if len({spelled(v, each) for v in filled}) == len(filled)), 17
    )
    return [spelled(value, digits) for value in filled] + [BLANK] * (len(values) - len(filled))


def _protected(constraints: Iterable[Constraints]) -> tuple[str, ...]:
    return tuple({name: None for each in constraints for name, rule in each.items() if rule == PROTECTED})


def _notes(models: Iterable[Model]) -> tuple[str, ...]:
    note = "A model did not keep how common each value is, so all count alike. A new training keeps that."
    return () if all(each.distributions for each in models) else (note,)
