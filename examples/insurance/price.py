"""Price each quote as the number of claims that is expected, times the expected cost of one.

python examples/insurance/price.py grpc://127.0.0.1:50051 quotes.csv prices.csv
"""

import sys

import pandas as pd

from wocbots import Client


def priced(address: str, quotes: pd.DataFrame) -> pd.DataFrame:
    """Return the quotes with their prices. A quote that lacks either verdict has no price."""

    def ask(question: str, *columns: str) -> pd.Series:
        with Client(address, question=question) as client:
            return client.predict(quotes[["customer", *columns]])["prediction"]

    frequency, severity = ask("frequency", "years"), ask("severity")
    return quotes.assign(frequency=frequency, severity=severity, price=frequency * severity)


if __name__ == "__main__":
    address, quotes, out = sys.argv[1:]
    prices = priced(address, pd.read_csv(quotes, dtype={"customer": str}))
    prices.round({"frequency": 3, "severity": 0, "price": 2}).to_csv(out, index=False)
