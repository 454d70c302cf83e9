"""Tables on which to try the search for near repeats: some have none, and some are customers' months."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

Random = np.random.Generator
TODAY = pd.Timestamp("2025-12-31")
TIDY = {
    "tables": ("movies", "airline", "adult", "bank", "credit", "german", "cancer"),
    "targets": ("diamonds", "houses", "jobs", "grades"),  # visits and expenses have several rows a household
}
MOST_ROWS = 2000


def tenure(rows: int, random: Random) -> pd.DataFrame:
    days = random.integers(0, random.choice([400, 1500, 4000]), rows)
    return pd.DataFrame({"joined": TODAY - pd.to_timedelta(days, "D"), "months_with_us": days // 30})


def calendar(rows: int, random: Random) -> pd.DataFrame:
    day = tenure(rows, random)["joined"]
    parts = {"year": day.dt.year, "month_of_year": day.dt.month, "weekday": day.dt.day_of_week}
    return pd.DataFrame({"opened": day, **parts})


def instalment(rows: int, random: Random) -> pd.DataFrame:
    amount = 500 * np.ceil(random.lognormal(9, 0.6, rows) / 500)
    term, rate = random.choice([12, 24, 36, 60], rows), random.choice(np.linspace(0.05, 0.2, 7), rows)
    paid = amount * rate / 12 / (1 - (1 + rate / 12) ** -term)
    return pd.DataFrame({"lent": amount, "payments": term, "rate": rate, "instalment": paid.round(2)})


def total(rows: int, random: Random) -> pd.DataFrame:
    price, count = random.choice(random.lognormal(3, 1, 40).round(2), rows), random.integers(1, 13, rows)
    return pd.DataFrame({"price": price, "count": count, "total": price * count, "tax": price * count / 5})


def postcode(rows: int, random: Random) -> pd.DataFrame:
    """Numbered postcodes, of which those with near numbers are in one town."""
    count = rows // random.choice([4, 10, 30])
    code, towns = random.integers(0, count, rows), random.uniform(0, 8, (count, 2))
    north, east = (towns[np.arange(count) // 20] + random.normal(0, 0.1, (count, 2)))[code].T
    return pd.DataFrame({"postcode": 90_000 + code, "latitude": 33 + north, "longitude": east - 122})


def scattered_postcode(rows: int, random: Random) -> pd.DataFrame:
    """Postcodes in letters, whose order says nothing of where they are."""
    count = rows // random.choice([4, 10, 30])
    code = random.integers(0, count, rows)
    north, east = random.uniform(0, 8, (count, 2))[code].T
    return pd.DataFrame({"postcode": [f"PC{each}" for each in code], "latitude": north, "longitude": east})


def address(rows: int, random: Random) -> pd.DataFrame:
    place = postcode(rows, random)
    return place.assign(
        town=[f"town {each * 2 // 3}" for each in place["postcode"]],
        spot=[f"{each.latitude:.4f}, {each.longitude:.4f}" for each in place.itertuples()],
    )


DERIVED: tuple[Callable[[int, Random], pd.DataFrame], ...] = (
    tenure,
    calendar,
    instalment,
    total,
    postcode,
    scattered_postcode,
    address,
)


def real_tables() -> Iterator[tuple[str, pd.DataFrame]]:
    """Tables in which each row is a separate case, without their ids and labels."""
    data = Path(os.environ["WOCBOTS_DATA"])
    files = {
        **{f"{folder}/{name}.csv": {} for folder, names in TIDY.items() for name in names},
        "parties/breast_hetero_guest.csv": {},
        "parties/breast_hetero_host.csv": {},
        "as-published/WA_Fn-UseC_-Telco-Customer-Churn.csv": {"na_values": " "},
        "as-published/bank.csv": {"sep": ";"},
        "as-published/airline-train.csv.gz": {"index_col": 0},
        "as-published/adult.test": {"header": None, "skiprows": 1, "usecols": range(14)},
        "as-published/german.data": {"header": None, "sep": " ", "usecols": range(20)},
    }
    for name, layout in files.items():
        frame = pd.read_csv(data / name, **layout).rename(columns=str)
        frame = frame.drop(columns=["id", "customerID", "outcome", "Churn", "satisfaction"], errors="ignore")
        if name != "targets/diamonds.csv":  # whose `y` is a width
            frame = frame.drop(columns="y", errors="ignore")
        yield name, frame.sample(min(len(frame), MOST_ROWS), random_state=0).reset_index(drop=True)


def made_up_customers(rows: int, random: Random) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "age": random.integers(20, 75, rows),
            "income": random.lognormal(10.5, 0.5, rows).round(-2),
            "region": random.choice(list("abcdefg"), rows),
            "limit": random.choice([1000, 2000, 5000, 10_000], rows),
        }
    )


def in_months(customers: pd.DataFrame, random: Random) -> pd.DataFrame:
    """Each customer's row in 2 to 12 months, with two columns that change. The index is the customer."""
    rows = customers.loc[customers.index.repeat(random.integers(2, 13, len(customers)))]
    if "months_with_us" in rows:
        rows = rows.assign(months_with_us=rows["months_with_us"] + rows.groupby(level=0).cumcount())
    return rows.assign(owed=random.exponential(900, len(rows)), calls=random.poisson(0.4, len(rows)))


def credit_months(clients: int, random: Random) -> pd.DataFrame:
    """Real clients' six months of bills and payments. The index is the client."""
    wide = pd.read_csv(Path(os.environ["WOCBOTS_DATA"], "tables/credit.csv"))
    wide = wide.sample(clients, random_state=random).reset_index(drop=True)
    steady = wide[["LIMIT_BAL", "SEX", "EDUCATION", "MARRIAGE", "AGE"]]
    return pd.concat(
        steady.assign(bill=wide[f"BILL_AMT{month}"], paid=wide[f"PAY_AMT{month}"]) for month in range(1, 7)
    )
