"""Which player each token stands for. A token that was replaced is remembered, so that it can't join anew."""

import secrets
from dataclasses import replace
from hashlib import sha256

from wocbots.errors import DeniedError
from wocbots.games.rules.study import Player, Study
from wocbots.games.study_file import GameStore


class Tokens:
    def __init__(self, study: Study, store: GameStore) -> None:
        self._study = study
        self._store = store
        self._retired = store.retired_tokens()
        self._ids = {player.token_hash: player.id for player in study.players.values()}

    def add(self, player: Player) -> None:
        self._ids[player.token_hash] = player.id

    def is_retired(self, token: str) -> bool:
        return hash_of(token) in self._retired

    def find(self, token: str) -> Player | None:
        return None if self.is_retired(token) else self._study.players.get(self._ids.get(hash_of(token), ""))

    def player(self, token: str) -> Player:
        if player := self.find(token):
            return player
        if self.is_retired(token):
            raise DeniedError("This seat has moved. Open the newest link that the researcher sent you.")
        raise DeniedError("This link is not one that the researcher sent. Check that you copied all of it.")

    def renew(self, player: Player) -> str:
        token = secrets.token_urlsafe(24)
        self.retire(player.token_hash, replace(player, token_hash=hash_of(token)))
        self._ids[hash_of(token)] = player.id
        return token

    def retire(self, token_hash: str, its_player: Player) -> None:
        self._store.retire_token(token_hash, its_player)
        self._study.players[its_player.id] = its_player
        self._retired.add(token_hash)


def hash_of(token: str) -> str:
    """Return a token's hash. Only the hash is stored, so a copy of the database opens no seat."""
    return sha256(token.encode(errors="replace")).hexdigest()
