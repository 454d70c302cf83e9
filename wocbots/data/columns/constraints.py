"""What an owner demands of a column: that predictions only rise or only fall along it, or that no agent reads it."""

from collections.abc import Iterable, Mapping

from wocbots.data.columns.column import Column
from wocbots.data.spelling import fold
from wocbots.errors import InputError, did_you_mean

Constraints = Mapping[str, str]  # one of the RULES for each of some columns

DIRECTIONS = {"increasing": 1, "decreasing": -1}
PROTECTED = "protected"
UNCONSTRAINED = "unconstrained"  # drops the constraint that an earlier training had
RULES = (*DIRECTIONS, PROTECTED, UNCONSTRAINED)


def stated_constraints(
    monotonic: Iterable[tuple[str, str]], protected: Iterable[str], unconstrained: Iterable[str] = ()
) -> dict[str, str]:
    """Return the rule for each column that a user named. `monotonic` pairs a column with its direction."""
    stated = list(monotonic)
    for name, direction in stated:
        if direction not in DIRECTIONS:
            raise InputError(f'"{name}" can be increasing or decreasing, but not "{direction}".')
    for names, rule in ((protected, PROTECTED), (unconstrained, UNCONSTRAINED)):
        stated += [(name, rule) for name in ([names] if isinstance(names, str) else names)]
    found: dict[str, str] = {}
    for name, rule in stated:
        if (earlier := on_columns(found, [name]).get(name, rule)) != rule:
            raise InputError(f'"{name}" can\'t be both {earlier} and {rule}.')
        found[name] = rule
    return found


def require_rules(constraints: Constraints) -> None:
    for name, rule in constraints.items():
        if rule not in RULES:
            raise InputError(f'"{name}" has the unknown constraint "{rule}". {did_you_mean(rule, RULES)}')


def require_ordered(constraints: Constraints, columns: Iterable[Column]) -> None:
    """Raise if a category has a direction."""
    require_ordered_kinds(constraints, {column.name: column.kind for column in columns})


def require_ordered_kinds(constraints: Constraints, kinds: Mapping[str, str]) -> None:
    """Do as `require_ordered` does, for columns of which only the kinds are known."""
    for name, kind in kinds.items():
        if kind == "category" and (rule := constraints.get(name)) in DIRECTIONS:
            raise InputError(
                f'"{name}" is a category, whose values have no order, so it can\'t be {rule}. '
                "Constrain a number, a date or a time, or write these values as numbers."
            )


def on_columns(constraints: Constraints, names: Iterable[str]) -> dict[str, str]:
    """Return the rules for these columns, spelled as they are. Case, spacing and width are ignored, as in headers."""
    rules = {fold(name): rule for name, rule in constraints.items()}
    return {name: rules[key] for name in names if rules and (key := fold(name)) in rules}


def updated(kept: Constraints, given: Constraints) -> dict[str, str]:
    """Return the constraints of an earlier training, as changed by those that are given now."""
    replaced = on_columns(given, kept)
    both = {name: rule for name, rule in kept.items() if name not in replaced} | dict(given)
    return {name: rule for name, rule in both.items() if rule != UNCONSTRAINED}
