"""Dataclasses to and from plain JSON values, for messages off the hot path and for `--json`."""

from wocbots.store.codec import json_converter

_converter = json_converter()
to_plain, from_plain = _converter.unstructure, _converter.structure
