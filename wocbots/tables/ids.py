"""The ids by which parties agree on a row. They are text, so 007 is not 7 and 19 digits keep all 19."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from wocbots.errors import InputError
from wocbots.tables.distinct import distinct
from wocbots.tables.formulas import restore
from wocbots.tables.headers import find_column


def read_ids(frame: pd.DataFrame, column: str) -> list[str]:
    """Each row's id without its outer spaces or our apostrophe, or "" for a blank. "NA" is an id too."""
    values = distinct(frame[find_column(frame, column)], blanks=("",))
    texts = np.array([read_id(text) for text in values.texts.tolist()], object)
    ids: list[str] = values.spread(texts, "").tolist()
    return ids


def read_id(text: str) -> str:
    return restore(text.strip()).strip()


def read_named_ids(named: Iterable[object]) -> list[str]:
    """Ids that were typed or passed one by one, without repeats."""
    ids = list(dict.fromkeys(read_id(str(each)) for each in named))
    if not ids or "" in ids:
        raise InputError("Give at least one id, and none that is blank.")
    return ids


def require_unique(ids: Sequence[str], source: str) -> None:
    counts = Counter(ids)
    if blank := counts[""]:
        rows = [str(row) for row, each in enumerate(ids, 1) if not each]
        raise InputError(
            f"{source} has {_some(blank, 'blank id')}, in row {_few(rows)}. Give every row an id."
        )
    if repeated := [f'"{each}"' for each, count in counts.items() if count > 1]:
        raise InputError(
            f"{source} repeats {_some(len(repeated), 'id')}: {_few(repeated)}. Give every row its own."
        )


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _few(examples: list[str]) -> str:
    return ", ".join(examples[:3]) + (" and more" if len(examples) > 3 else "")
