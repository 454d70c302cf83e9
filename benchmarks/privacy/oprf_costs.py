"""What the `voprf` library alone spends on a new id, which is the floor under matching.

python -m benchmarks.privacy.oprf_costs
"""

from collections.abc import Callable, Iterator
from time import thread_time
from typing import NamedTuple, TypeVar

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from voprf import ristretto

from wocbots.privacy import oprf

T = TypeVar("T")

IDS, PARTIES = 2000, 4
IDS_A_PROOF = 1, 10, oprf.IDS_A_PROOF, 1000


class IdCost(NamedTuple):
    """Processor seconds for one id. Each step includes reading and writing its messages."""

    blind: float  # once for all parties
    evaluate: float  # and prove, by each party
    finalise: float  # and check the proof, for each party

    @property
    def total(self) -> float:
        return self.blind + PARTIES * (self.evaluate + self.finalise)


def x25519_seconds() -> float:
    key, other = X25519PrivateKey.generate(), X25519PrivateKey.generate().public_key()
    return _timed(lambda: [key.exchange(other) for _ in range(IDS)])[1]


def id_cost(ids_a_proof: int = oprf.IDS_A_PROOF) -> IdCost:
    key, inputs = ristretto.Evaluator(oprf.new_seed()), oprf.inputs_of(map(str, range(IDS)))
    batches = [slice(start, start + ids_a_proof) for start in range(0, IDS, ids_a_proof)]

    def evaluate(batch: slice) -> bytes:
        points = [ristretto.BlindedInput.deserialize(point) for _, point in blinded[batch]]
        return key.evaluate_batch(points).serialize()

    def finalise(batch: slice, proved: bytes) -> list[bytes]:
        outputs = ristretto.VerifiableBatchOutput.deserialize(proved)
        return ristretto.Client.finalize_batch([each for each, _ in blinded[batch]], outputs, key.public_key)

    pairs = map(ristretto.Client.blind, inputs)
    blinded, blinding = _timed(lambda: [(client, point.serialize()) for client, point in pairs])
    evaluated, evaluating = _timed(lambda: list(map(evaluate, batches)))
    return IdCost(blinding, evaluating, _timed(lambda: list(map(finalise, batches, evaluated)))[1])


def profile() -> Iterator[str]:
    for size in IDS_A_PROOF:
        found, ours = id_cost(size), ", as we send them" if size == oprf.IDS_A_PROOF else ""
        yield (
            f"The library alone, with {size:,} ids in a proof{ours}: {1e6 * found.blind:.0f} µs to blind, and for "
            f"each party {1e6 * found.evaluate:.0f} to evaluate and {1e6 * found.finalise:.0f} to finalise. "
            f"With {PARTIES} parties that is {found.total / x25519_seconds():.1f} X25519 multiplications."
        )


def _timed(work: Callable[[], T]) -> tuple[T, float]:
    """Return the result, and the processor seconds for each id."""
    started = thread_time()
    return work(), (thread_time() - started) / IDS


if __name__ == "__main__":
    print(*profile(), sep="\n")
