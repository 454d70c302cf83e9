"""A party in this process."""

from wocbots.party.data.sources import PartyData
from wocbots.party.setup.start import ExternalSource, set_up_party
from wocbots.party.terms import Terms


def party_of(source, state, spec=None, **data):
    return set_up_party("bank", PartyData(source, "id", **data), spec, ExternalSource(), state, None, Terms())
