"""A training's report and its scores, as text for a terminal."""

from wocbots.crowd.answers import Contribution, Scores, TrainingReport
from wocbots.data.arrays import entropy
from wocbots.data.escaping import printable
from wocbots.reports.status import total_spent
from wocbots.reports.terminal import release_text, table
from wocbots.targets.measures import Measures


def leakage_text(column: str) -> str:
    return printable(f'"{column}" alone gives the label away. If it is known only afterwards, leave it out.')


def scores_text(scores: Scores) -> str:
    """Lay out each score beside what knowing only the base rate would give."""
    rate, all_yes = scores.base_rate, scores.base_rate >= 0.5
    lines = [
        ("accuracy", scores.accuracy, scores.majority_accuracy),
        ("balanced accuracy", scores.balanced_accuracy, 0.5),
        ("precision", scores.precision, rate if all_yes else 0.0),
        ("recall", scores.recall, float(all_yes)),
        ("ROC AUC", scores.roc_auc, 0.5),
        ("log loss", scores.log_loss, entropy(rate)),
    ]
    rows = [(name, f"{ours:.3f}", f"{base:.3f}") for name, ours, base in lines if ours is not None]
    text = table(("", "crowd", f"base rate ({rate:.1%})"), rows, numbers=(1, 2))
    if scores.roc_auc_low is not None:
        text += f"\nThe ROC AUC's 95% interval is {scores.roc_auc_low:.3f} to {scores.roc_auc_high:.3f}."
    if scores.undecided:
        text += (
            f"\n{scores.undecided:,} rows got no verdict. They count as not right and, "
            "in the ROC AUC and the log loss, as the base rate."
        )
    return text


def measures_text(measures: Measures) -> str:
    """Lay out each of a task's scores beside what giving every row the mean label would get."""

    def figure(value: float | None) -> str:
        return "" if value is None else f"{value:z,.3f}" if abs(value) < 100 else f"{value:,.0f}"

    rows = []
    for name in sorted(measures.crowd, key=lambda each: (each != "d2", each)):
        title = "deviance explained (D²)" if name == "d2" else name.replace("_", " ")
        rows.append((title, figure(measures.crowd[name]), figure(measures.baseline.get(name))))
    undecided = f"\n{measures.undecided:,} rows got no verdict, and are scored as the baseline."
    return table(("", "crowd", "baseline"), rows, numbers=(1, 2)) + (undecided if measures.undecided else "")


def training_text(report: TrainingReport, source: object) -> str:
    parties = [
        (each.party, f"{each.rows:,}", f"{each.rows / report.rows:.0%}", *_worth(each))
        for each in report.parties
    ]
    who = ", ".join(report.trained) if len(report.trained) <= 5 else f"{len(report.trained)} agents"
    which = printable(f" ({report.scored_on})") if report.scored_on else ""
    if report.scores:
        rows, chief, scores = report.scores.rows, "ROC AUC", scores_text(report.scores)
    else:
        assert report.measures
        rows, chief, scores = report.measures.rows, "D²", measures_text(report.measures)
    header = "party", "rows", "overlap", f"adds to {chief}", "95% interval"
    parts = [
        printable(f"Trained {who} on {report.rows:,} rows."),
        table(header, parties, numbers=(1, 2, 3, 4)),
        _note_on_worth(report),
        f"Scores on {rows:,} rows that no stage of training saw{which}:\n{scores}",
    ]
    if report.threshold not in (None, 0.5):
        parts.append(
            f"The threshold is {report.threshold:g}. Accuracy, precision and recall are scored at it."
        )
    parts += [_spending(report), release_text(report.release, report.live, source)]
    return "\n\n".join(filter(None, parts))


def _note_on_worth(report: TrainingReport) -> str:
    if not (outcomes := max((each.outcomes for each in report.parties), default=0)):
        return ""
    return f"What a party adds is measured on the held-out rows and on {outcomes:,} stored outcomes together."


def _spending(report: TrainingReport) -> str:
    if report.epsilon is None or (budget := report.label_budget) is None:
        return ""
    spent = (
        f"No party outside this organisation was sent a label. This training spent ε = {report.epsilon:.2f}"
    )
    if report.epsilon == 0:
        return f"{spent}, since it had no new labels to sum.\n{total_spent(budget, report.left_out)}"
    rows = [(each.party, f"{each.bits:,}", f"{each.limit:,}") for each in report.bits]
    bits = table(("party", "bits sent about the labels", "limit"), rows, numbers=(1, 2))
    return f"{bits}\n\n{spent}.\n{total_spent(budget, report.left_out)}"


def _worth(party: Contribution) -> tuple[str, str]:
    if party.adds_low is None:
        return "too few rows to tell", ""
    return f"{party.adds:+z.3f}", f"{party.adds_low:+z.3f} to {party.adds_high:+z.3f}"
