"""`wocbots demo`."""

import warnings
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from wocbots.access import Identity
from wocbots.errors import VerdictWarning
from wocbots_cli.output import note

if TYPE_CHECKING:
    import pandas as pd

    from wocbots.launch.processes import Processes, ServiceProcess

PARTIES = "bureau", "bank", "shop"


def demo() -> None:
    """Train three private parties on made-up customers, ask them for verdicts, and ask again with one away.

    Each party is a process of its own, and every connection uses TLS. Nothing is left behind.

    \b
    Example:
      wocbots demo
    """
    import pandas as pd

    from wocbots import Client
    from wocbots.launch.processes import STOP_SECONDS, Processes
    from wocbots.reports.terminal import table
    from wocbots_cli.examples.party_files import make_files

    warnings.simplefilter("ignore", VerdictWarning)
    with TemporaryDirectory() as name, Processes() as processes:
        make_files(folder := Path(name))
        files = {path.stem: pd.read_csv(path, dtype=str) for path in folder.glob("*.csv")}
        labels, truth = files["labels"], files["outcomes"]["default"]
        print(
            "A lender knows who defaulted. Three other companies each keep two columns about its customers.\n"
        )
        held = [(party, f"{len(files[party]):,}", ", ".join(files[party].columns[1:])) for party in PARTIES]
        print(table(("party", "customers", "columns"), held, numbers=(1,)), end="\n\n", flush=True)

        note("Starting the lender's aggregator, and a node for each party...")
        address, nodes = _start(processes, folder)
        with Client(address, certs=folder / "operator") as client:
            for party, node in nodes.items():
                node.wait_until(lambda: any(each.party == party for each in client.status().members))  # noqa: B023
            note(f"Training on {len(labels):,} past loans...")
            report = client.train(labels, target="default", id_column="customer")
            note(f"Asking about {len(truth):,} new applicants...")
            whole = client.predict(files["applicants"])
            note("Stopping the shop's node, and asking again...")
            nodes["shop"].process.terminate()
            nodes["shop"].reap(STOP_SECONDS)
            without_shop = client.predict(files["applicants"])

    answers = {
        "all three parties": whole["prediction"],
        "with the shop away": without_shop["prediction"],
        'always saying "no"': "no",
    }
    right = [(who, f"{(truth == said).mean():.0%}") for who, said in answers.items()]
    print(f"\n{table(('will they default?', 'answers that were right'), right, numbers=(1,))}\n")
    row = int(whole["absent"].fillna("").eq("").argmax())
    print(f"Applicant {whole['customer'][row]} got these verdicts:")
    print(_verdict(whole.iloc[row]), _verdict(without_shop.iloc[row]), sep="\n")
    assert report.label_budget
    print("\nNo party gave up a cell, or was shown a label or an id that it doesn't hold.")
    print(
        f"They learned from noisy sums, which cost each customer ε = {report.label_budget.epsilon:.2f} of privacy."
    )


def _start(processes: "Processes", folder: Path) -> "tuple[str, dict[str, ServiceProcess]]":
    """Make certificates, and start the services. Return the aggregator's address and each party's node."""
    from wocbots.launch.certificates import issue, make_authority

    make_authority(folder)
    roles = {"aggregator": "service", "operator": "operator", **dict.fromkeys(PARTIES, "party")}
    for name, role in roles.items():
        issue(folder, Identity(name, role), folder / name, datetime.now(UTC) + timedelta(1))

    def serve(name: str, *words: str) -> "ServiceProcess":
        return processes.start(name, "serve", *words, f"--certs={folder / name}")

    address = serve(
        "aggregator", "aggregator", f"--crowd={folder / 'demo.crowd'}", "--listen=127.0.0.1:0"
    ).address
    joining = "agent", "--id=customer", f"--join={address}"
    return address, {party: serve(party, *joining, f"--data={folder / party}.csv") for party in PARTIES}


def _verdict(verdict: "pd.Series") -> str:
    chance = f"a {verdict['probability']:.0%} chance of default"
    return f'  "{verdict["prediction"]}", with {chance}; absent: {verdict["absent"] or "nobody"}'
