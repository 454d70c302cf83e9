"""`wocbots train`, and `wocbots training`, which watches or cancels it."""

from typing import Annotated

from typer import Option

from wocbots_cli.flags.connection import Connection, WholeCrowdConnection
from wocbots_cli.flags.constraints import Monotonic, Protected, Unconstrained, read_directions
from wocbots_cli.flags.crowd import Rules
from wocbots_cli.flags.parameters import Aggregator, Data, Json
from wocbots_cli.flags.reading import Reading
from wocbots_cli.flags.training import Target, TrainingFlags, read_reasons
from wocbots_cli.output import note
from wocbots_cli.training.output import show_report, watching


def train(
    aggregator: Aggregator,
    data: Data,
    target: Target,
    id_column: Annotated[
        str, Option("--id", metavar="COL", help="The column of ids that the parties share.")
    ],
    *,
    flags: TrainingFlags,
    own: Annotated[
        list[str] | None,
        Option(
            metavar="COL", help="A column of this table that will come with each request. May be repeated."
        ),
    ] = None,
    monotonic: Monotonic = None,
    protected: Protected = None,
    unconstrained: Unconstrained = None,
    epsilon: Annotated[
        float | None,
        Option(
            metavar="E",
            help="How much the parties may learn of any one label; less hides more. "
            "By default 4, or the live release's if that is less.",
        ),
    ] = None,
    everyone: Annotated[
        bool, Option("--all", help="Train every party again, and not just newcomers.")
    ] = False,
    candidate: Annotated[
        bool,
        Option(
            "--candidate",
            help="Hold the release until `wocbots promote`. With no newcomer, it implies --all.",
        ),
    ] = False,
    as_json: Json = False,
    settings: Rules,
    connection: Connection,
    reading: Reading,
) -> None:
    """Train the parties that have joined an aggregator, from a table of ids and labels.

    The aggregator is sent the ids, the labels and any --own columns, on which it trains an agent itself. A party learns
    from noisy sums of labels, and is sent no label unless it is in-house. For yes or no, each party must hold at least
    three rows of each label.

    Later trainings reuse --task, --exposure, --range, --group, --time and --weight. To drop a column, give its flag as
    "". --monotonic and --protected bind every agent that has a column of that name, whether --own or a party's.

    A new name for --question starts another question, which the same parties answer. To change a question's target or
    its positive label, give --candidate and then promote the release.

    The training goes on if this command is stopped; `wocbots training` watches or cancels it.

    \b
    Example:
      wocbots train grpc://127.0.0.1:50051 labels.csv --id customer --target default
    """
    from wocbots.data.columns.constraints import stated_constraints
    from wocbots.data.read.reading import read_table

    frame = read_table(data, reading)
    with connection.client(aggregator) as client, watching(aggregator) as doing:
        report = client.train(
            frame,
            target=target,
            id_column=id_column,
            positive=flags.positive,
            task=flags.task,
            exposure=flags.exposure,
            range=flags.read_range(),
            group=flags.group,
            time=flags.time,
            weight=flags.weight,
            own=own or (),
            everyone=everyone,
            candidate=candidate,
            settings=settings,
            threshold=flags.threshold,
            costs=flags.read_costs(),
            reasons=read_reasons(flags.reasons, frame.columns.tolist()),
            epsilon=epsilon,
            monotonic=stated_constraints(read_directions(monotonic), ()),
            protected=protected or (),
            unconstrained=unconstrained or (),
            progress=doing,
        )
    show_report(report, aggregator, as_json)


def training(
    aggregator: Aggregator,
    cancel: Annotated[bool, Option("--cancel", help="Stop it. The crowd stays as it was.")] = False,
    as_json: Json = False,
    *,
    connection: WholeCrowdConnection,
) -> None:
    """Watch the aggregator's latest training until it ends, and print its report.

    \b
    Example:
      wocbots training grpc://127.0.0.1:50051
    """
    with connection.client(aggregator) as client:
        if cancel:
            client.cancel_training()
            note("The training was cancelled, and the crowd is as it was.")
            return
        with watching(aggregator) as doing:
            report = client.watch_training(progress=doing)
    show_report(report, aggregator, as_json)
