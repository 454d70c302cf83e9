"""The flags by which a party's owner says what its node allows."""

from typing import Annotated

from typer import Option

from wocbots.party.terms import PROBED_IDS_A_MONTH, TRAININGS_A_MONTH, Terms
from wocbots_cli.flags.groups import FlagGroup

TrustClock = Annotated[
    bool,
    Option("--trust-clock", help="Have --keep-days believe the clock at this start, as after a long stop."),
]


def _terms(
    refuse: Annotated[
        list[str] | None,
        Option(metavar="PARTY", help="Keep this party's opinions from that one. May be repeated."),
    ] = None,
    look_ups_a_day: Annotated[
        int | None, Option(min=0, metavar="N", help="The most new ids that may be looked up in a day (UTC).")
    ] = None,
    keep_days: Annotated[
        float | None,
        Option(
            min=0.00001,
            max=36_500,
            metavar="D",
            help="Delete older entries from the log that `wocbots asked` shows; by default, none.",
        ),
    ] = None,
    trust_clock: TrustClock = False,
    trainings_a_month: Annotated[
        int,
        Option(
            min=0,
            metavar="N",
            help="The most trainings in any 30 days, of all questions and on all of the party's nodes together.",
        ),
    ] = TRAININGS_A_MONTH,
    probed_ids_a_month: Annotated[
        int | None,
        Option(
            min=0,
            metavar="N",
            help="The most ids in a calendar month on which the party revises its opinion in many different ways. "
            f"By default {PROBED_IDS_A_MONTH:,}, and no limit for an in-house party.",
        ),
    ] = None,
) -> Terms:
    refused = tuple(dict.fromkeys(each.strip() for each in refuse or ()))
    return Terms(refused, look_ups_a_day, keep_days, trust_clock, trainings_a_month, probed_ids_a_month)


TermsFlags = Annotated[Terms, FlagGroup(_terms)]
