"""The words and figures that tell of one verdict, for the terminal and the page alike."""

import math
from dataclasses import replace

from wocbots.crowd.explain.explanation import Explanation
from wocbots.crowd.rules.registry import unit_named
from wocbots.reports.short_names import short_names, shortened
from wocbots.reports.terminal import INTERVAL, percent
from wocbots.targets.registry import target_for


class Phrasing:
    """The phrasing of a yes or a no. What tells of the verdict itself may be used only if the story has one."""

    start = "base rate"  # what the shares start from
    divider = "the threshold"  # what lies between the two sides

    def __init__(self, story: Explanation, thousands: str) -> None:
        self.story, self.unit, self._thousands = story, unit_named(story.unit), thousands
        self.scale = replace(target_for(story.labels).scale, decimals=story.decimals)
        self.labels = short_names(story.labels.names)
        self.base = self.scale.opinion(story.base)
        self.heading = self.scale.heading if story.unit == self.scale.name else story.unit

    # Figures

    def opinion(self, opinion: float) -> str:
        return percent(opinion)

    def share(self, share: float) -> str:
        return f"{share:+z{self._thousands}.{self.unit.digits}f}"

    def total(self, total: float) -> str:
        """Format the base, or the base and some shares."""
        return self.share(total)

    def place(self, opinion: float) -> float:
        """Return where an opinion lies in a chart, from 0 to 1."""
        return opinion

    @property
    def verdict(self) -> float:
        """Return the verdict as an opinion."""
        return self.story.probability or 0.0

    @property
    def threshold(self) -> float:
        """Return the opinion from which a verdict is on the positive side."""
        return self.story.threshold or 0.5  # which parts a class from the runner-up

    @property
    def sides_at(self) -> float:
        """Return the opinion from which an agent is on the positive side."""
        return self.unit.sides_at(self.threshold)

    @property
    def threshold_as_share(self) -> float:
        """Return what the base and the shares must add up to, for the verdict to be on the positive side."""
        if self.unit.is_probability:
            return math.log(self.threshold / (1 - self.threshold))
        return (2 * self.threshold - 1) * sum(abs(agent.share) for agent in self.story.agents)

    @property
    def is_positive(self) -> bool:
        return self.story.prediction == self.story.labels.positive

    # For the terminal

    def headline(self) -> str:
        story = self.story
        figure = f'The {self.unit.measure} "{story.labels.positive}" is {percent(self.verdict)}.'
        return f"{self._label_and_confidence()} {figure}"

    def outcome(self) -> str:
        return f'The outcome was "{self.story.outcome}".'

    def legend(self) -> str:
        return self.unit.legend

    def _label_and_confidence(self) -> str:
        story = self.story
        return f'{story.labels.target} is "{story.prediction}", with {story.confidence} confidence.'

    # For the page

    @property
    def sides(self) -> tuple[str, str]:
        """Return the names of the negative side and the positive one."""
        return self.quoted(self.story.labels.negative), self.quoted(self.story.labels.positive)

    def quoted(self, label: str) -> str:
        return f"“{self.labels.get(label, shortened(label))}”"

    def title(self) -> str:
        return f"{shortened(self.story.labels.target)} is {self.quoted(self.story.prediction)}"

    def answer(self) -> str:
        """Say where the verdict stands beside what divides the sides."""
        figure = f"The {self.unit.measure} {self.sides[1]} is {percent(self.verdict)}"
        stands = "reaches" if self.is_positive else "is below"
        return f"{figure}, which {stands} the threshold of {percent(self.threshold)}."

    def judgement(self) -> tuple[str, str]:
        """Return a sentence on the outcome, and apart from it the last word, which judges the verdict."""
        story = self.story
        text = f"The outcome was {self.quoted(story.outcome)}, so the verdict was"
        return text, "right" if story.outcome == story.prediction else "wrong"

    def figures(self) -> dict[str, str]:
        return {
            f"{self.unit.title} {self.sides[1]}": percent(self.verdict),
            "Threshold": percent(self.threshold),
            "Confidence": self.story.confidence,
        }

    def page_legend(self) -> str:
        return self.unit.page_legend.format(base_rate=percent(self.base))

    def dashed_line(self) -> str:
        at = f"{self.share(self.threshold_as_share)} in {self.unit.name}"
        return f"the threshold of {percent(self.threshold)}, which is at {at}"

    def what_an_opinion_is(self) -> str:
        return f"its own probability of {self.sides[1]}"

    def chart_key(self) -> str:
        return f"Opinions run from 0% to 100%, and are for {self.sides[1]} from {percent(self.sides_at)}."


class ClassPhrasing(Phrasing):
    """One of several classes, told as a contest between it and the runner-up."""

    divider = "a tie"
    is_positive = True

    @property
    def verdict(self) -> float:
        return self.scale.opinion(self.story.total)

    @property
    def sides(self) -> tuple[str, str]:
        first, second = self.story.compared
        return self.quoted(second), self.quoted(first)

    def headline(self) -> str:
        (first, second), runner_up = self._chances(), self.story.compared[1]
        figures = f'Its probability is {first}, and that of the runner-up, "{runner_up}", is {second}.'
        return f"{self._label_and_confidence()} {figures}"

    def legend(self) -> str:
        first, second = (self.labels[each] for each in self.story.compared)
        return f'Shares are the log-odds of "{first}" against "{second}". Each percentage counts only those two classes'

    def answer(self) -> str:
        first, second = self._chances()
        return (
            f"The probability of {self.sides[1]} is {first}. The runner-up is {self.sides[0]}, with {second}."
        )

    def figures(self) -> dict[str, str]:
        first, second = self._chances()
        return {
            f"Probability of {self.sides[1]}": first,
            f"Runner-up, {self.sides[0]}": second,
            "Confidence": self.story.confidence,
        }

    def page_legend(self) -> str:
        contest = f"{self.sides[1]} against {self.sides[0]}"
        return f"The rest of this page weighs {contest}, as if there were no other class. {super().page_legend()}"

    def dashed_line(self) -> str:
        return "a tie between the two"

    def what_an_opinion_is(self) -> str:
        return f"its own probability of {self.sides[1]}, given that it is one of the two"

    def _chances(self) -> list[str]:
        return [percent(self.story.probabilities[each]) for each in self.story.compared]


class NumberPhrasing(Phrasing):
    """A number, told as the way from the average to the prediction."""

    start = "average"
    divider = "the average"
    sides = "lower", "higher"

    def __init__(self, story: Explanation, thousands: str) -> None:
        super().__init__(story, thousands)
        shown = [self.base, self.verdict, *(each.after for each in story.changes)]
        shown += [each.first_opinion for each in story.agents if each.first_opinion is not None]
        self._least, self._most = min(shown), max(shown)
        self._for_exposure = f" for an exposure of {story.exposure:,g}" if story.exposure else ""

    def opinion(self, opinion: float) -> str:
        return self.scale.opinion_text(opinion)

    def share(self, share: float) -> str:
        return self.scale.share_text(share)

    def total(self, total: float) -> str:
        return self.opinion(self.scale.opinion(total))

    def place(self, opinion: float) -> float:
        width = self._most - self._least
        return 0.05 + 0.9 * (opinion - self._least) / width if width else 0.5

    @property
    def verdict(self) -> float:
        return self.base if self.story.value is None else self.story.value

    @property
    def threshold(self) -> float:
        return self.base

    @property
    def threshold_as_share(self) -> float:
        return self.story.base

    @property
    def is_positive(self) -> bool:
        return self.story.total >= self.story.base

    def headline(self) -> str:
        expected = f"{self.story.labels.target} is expected to be {self.opinion(self.verdict)}"
        return f"{expected}{self._for_exposure}, with a {INTERVAL} of {self._interval()}."

    def outcome(self) -> str:
        return f"The outcome was {self.story.outcome}."

    def legend(self) -> str:
        return f"Shares {self.scale.legend}"

    def title(self) -> str:
        return f"{shortened(self.story.labels.target)} is expected to be {self.opinion(self.verdict)}"

    def answer(self) -> str:
        beside = f"{'above' if self.is_positive else 'below'} the average of {self.opinion(self.base)}"
        return f"The prediction{self._for_exposure} is {self.opinion(self.verdict)}, which is {beside}."

    def judgement(self) -> tuple[str, str]:
        inside = (self.story.lower or 0) <= float(self.story.outcome) <= (self.story.upper or 0)
        return f"{self.outcome()[:-1]}, which is", f"{'inside' if inside else 'outside'} the interval"

    def figures(self) -> dict[str, str]:
        return {
            "Prediction": self.opinion(self.verdict),
            INTERVAL: self._interval(),
            "Average": self.opinion(self.base),
        }

    def page_legend(self) -> str:
        average = f"The average{self._for_exposure} is {self.opinion(self.base)}"
        return f"{average}, which is the answer before any agent speaks. The shares {self.scale.legend}."

    def dashed_line(self) -> str:
        return self.divider

    def what_an_opinion_is(self) -> str:
        return "its own prediction"

    def chart_key(self) -> str:
        return f"Opinions run from {self.opinion(self._least)} to {self.opinion(self._most)}."

    def _interval(self) -> str:
        return f"{self.opinion(self.story.lower or 0)} to {self.opinion(self.story.upper or 0)}"


def phrasing_of(story: Explanation, thousands: str = "") -> Phrasing:
    """Return the phrasing that suits the verdict. `thousands` is the separator in shares that are log-odds or votes."""
    if story.compared:
        return ClassPhrasing(story, thousands)
    return (Phrasing if story.labels.names else NumberPhrasing)(story, thousands)
