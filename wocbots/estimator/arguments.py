"""Reading an estimator's arguments, in which a column may be a name, a position or a value for each row."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from wocbots.casting import CrowdSpec, Role
from wocbots.data.columns.column import require_kinds
from wocbots.data.headers import find_column
from wocbots.data.labels.sampling import Sampling, read_exposures, read_sampling
from wocbots.errors import InputError

Agents = int | Sequence[Sequence[str | int] | Role] | None


def filled_labels(y: Any) -> Any:
    if isinstance(y, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        y = np.asarray(y)  # scikit-learn would turn pandas' nullable booleans and integers into floats
    y = column_or_1d(y, warn=True)
    if blank := int(pd.isna(y).sum()):
        raise InputError(f"Input y contains NaN: {blank:,} labels are blank. Drop those rows.")
    return y


def with_kinds(frame: pd.DataFrame, kinds: Mapping[str | int, str] | None) -> pd.DataFrame:
    if not kinds:
        return frame
    stated = frame.copy(deep=False)
    stated.attrs["kinds"] = dict(by_name(kinds, frame))
    require_kinds(stated.attrs["kinds"])
    return stated


def spec_for(agents: Agents, frame: pd.DataFrame) -> CrowdSpec:
    if agents is None or isinstance(agents, int | np.integer):
        return CrowdSpec(count=None if agents is None else int(agents))
    if not len(agents):
        raise InputError(
            "`agents` is an empty list. Give each agent's columns, or None to have them shared out."
        )
    return CrowdSpec([each if isinstance(each, Role) else Role(names_of(each, frame)) for each in agents])


def by_name(values: Mapping[str | int, str], frame: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(names_of(list(values), frame), values.values(), strict=True))


def names_of(columns: Sequence[str | int] | int, frame: pd.DataFrame) -> Sequence[str]:
    if isinstance(columns, str | int | np.integer):
        columns = [columns]
    positions = dict(enumerate(frame.columns))
    return [each if isinstance(each, str) else positions.get(each, str(each)) for each in columns]


def sampling_from(frame: pd.DataFrame, groups: Any, times: Any, exposure: Any) -> Sampling:
    given = {"groups": groups, "times": times, "exposure": exposure}
    found = {keyword: column_for(frame, keyword, each) for keyword, each in given.items() if each is not None}
    table = pd.DataFrame(dict(found.values()))
    group, time, header = (found[keyword][0] if keyword in found else None for keyword in given)
    sampling = read_sampling(table, group, time)
    if header is None:
        return sampling
    return replace(sampling, exposure_column=header, exposures=read_exposures(table, header))


def column_for(frame: pd.DataFrame, keyword: str, given: Any) -> tuple[str, Any]:
    """Return the name and the cells of a keyword's column. It was given as a header, or as a value for each row."""
    if isinstance(given, str):
        header = find_column(frame, given)
        return header, frame[header].array
    if np.shape(given) != (len(frame),):
        raise InputError(
            f"`{keyword}` needs a value for each of the {len(frame):,} rows, or a column's name."
        )
    return keyword, pd.Series(given).array
