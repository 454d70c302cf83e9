import gc
import os
import signal
import subprocess
import sys
from concurrent.futures import BrokenExecutor, Future
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from tests.cluster import eventually
from wocbots import cores
from wocbots.cores import on_all_cores
from wocbots.errors import InputError
from wocbots.privacy import encrypted_sums, oprf
from wocbots.privacy.encrypted_sums import LabelAdder, LabelKey, Weighting, plain_sums
from wocbots.privacy.oprf import Blinded, Key, inputs_of

WITH_WORKERS = """
import os, time
from wocbots import cores
cores.SECONDS_WORTH_WORKERS, cores.usable_cores = 0, lambda: 2
print(*set(cores.on_all_cores(os.getpid, [()] * 8)), flush=True)
time.sleep(100)
"""


@pytest.fixture
def workers(monkeypatch):
    monkeypatch.setattr(cores, "_workers", own := cores._Workers())
    monkeypatch.setattr(cores, "usable_cores", lambda: 2)
    yield own
    for _ in range(2 if own._turns else 0):
        own.next().shutdown()


def processes(pieces):
    return set(on_all_cores(os.getpid, [()] * pieces))


def test_workers_start_only_after_enough_work_and_never_for_a_lone_piece(workers, monkeypatch):
    assert processes(50) == {os.getpid()} and not workers._turns
    monkeypatch.setattr(cores, "SECONDS_WORTH_WORKERS", 1e-9)
    assert processes(1) == {os.getpid()} and not workers._turns
    assert os.getpid() not in processes(50)


def test_each_worker_has_its_next_part_waiting_and_a_failure_repeats_no_piece(workers, monkeypatch):
    handed = []

    def submit(call, work, part):
        handed.append(part)
        future = Future()
        future.set_exception(BrokenExecutor()) if len(handed) == 6 else future.set_result(call(work, part))
        return future

    monkeypatch.setattr(cores, "SECONDS_WORTH_WORKERS", 0)
    monkeypatch.setattr(workers, "next", lambda: SimpleNamespace(submit=submit))
    results = on_all_cores(abs, ([-number] for number in range(50)))
    assert next(results) == 0 and [len(part) for part in handed] == [cores.PIECES_A_WORKER] * 4
    assert list(results) == list(range(1, 50)) and len(handed) == 8


def test_workers_match_ids_and_sum_labels_and_a_killed_one_loses_nothing(workers, monkeypatch, caplog):
    key, inputs = Key(b"1" * 32), inputs_of(map(str, range(300)))
    tags = key.tags(inputs).tolist()
    monkeypatch.setattr(cores, "SECONDS_WORTH_WORKERS", 0)
    monkeypatch.setattr(encrypted_sums, "BLOCK", 16)
    monkeypatch.setattr(encrypted_sums, "LABELS_A_PIECE", 8)
    blinded = Blinded(inputs)
    assert blinded.tags(key.evaluate(blinded.points), key.public).tolist() == tags
    with pytest.raises(InputError, match="not a point"):
        key.evaluate(blinded.points[:-1])

    labels, label_key = np.arange(100) % 2, LabelKey(100)
    weightings = [Weighting(np.arange(100) % cells, np.arange(cells)[:, None] - 1) for cells in (3, 7)]
    sums = LabelAdder(label_key.public)(b"".join(label_key.encrypt(labels)), weightings, np.zeros(2, int))
    assert label_key.decrypt(b"".join(sums)).tolist() == plain_sums(weightings, labels).tolist()

    started = [workers.next(), workers.next()]
    for each in processes(8):
        os.kill(each, signal.SIGKILL)
    eventually(lambda: all(each._flags.broken for each in started))
    assert key.tags(inputs).tolist() == tags and "worker processes failed" in caplog.text
    assert blinded.tags(key.evaluate(blinded.points), key.public) is None  # so its ids are blinded afresh


def test_blinding_factors_are_dropped_with_their_owner():
    gc.collect()  # the factors of earlier tests
    before, blinded = len(oprf._factors), Blinded(inputs_of("abc"))
    assert len(oprf._factors) == before + 1
    del blinded
    assert len(oprf._factors) == before


@pytest.mark.slow
def test_workers_import_nothing_from_the_working_folder_and_end_when_their_process_is_killed(tmp_path):
    (script := tmp_path / "script.py").write_text(WITH_WORKERS)
    (data := tmp_path / "data").mkdir()
    (data / "signal.py").write_text("open('imported', 'w')")
    with subprocess.Popen([sys.executable, script], cwd=data, stdout=subprocess.PIPE) as parent:
        own = [psutil.Process(int(each)) for each in parent.stdout.readline().split()]
        parent.kill()
    assert not (data / "imported").exists()
    assert own and parent.pid not in {each.pid for each in own}
    eventually(lambda: not any(each.is_running() and each.status() != "zombie" for each in own), 20)


def test_heavy_work_leaves_gaps_only_after_a_small_request(monkeypatch):
    gaps = []
    monkeypatch.setattr(cores, "_workers", cores._Workers())
    monkeypatch.setattr(cores, "small_requests", cores.SmallRequests())
    monkeypatch.setattr(cores, "sleep", gaps.append)
    assert list(cores.on_all_cores(abs, [(-1,), (-2,), (-3,)])) == [1, 2, 3] and not gaps
    cores.small_requests.note()
    assert list(cores.on_all_cores(abs, [(-1,)])) == [1] and not gaps  # a lone piece may be on the event loop
    assert list(cores.on_all_cores(abs, [(-1,), (-2,), (-3,)])) == [1, 2, 3] and len(gaps) == 3
