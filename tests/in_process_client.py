"""The client of a `tests.consortium.Consortium`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from wocbots.access import read_serial
from wocbots.aggregator.predict.requests import Request
from wocbots.client.base import CrowdSource
from wocbots.client.training import TrainOptions
from wocbots.data.headers import find_column
from wocbots.errors import DeniedError, UnreachableError
from wocbots.store.crowd.shut_out import names_among, serials_among
from wocbots.store.sqlite_access.backups import new_backup


class InProcessClient(CrowdSource):
    """Has the methods of `wocbots.Client`, and calls the consortium's aggregator directly as `caller`."""

    def __init__(self, consortium, caller, question=""):
        self._consortium, self._caller, self._question = consortium, caller, question

    def describe(self, without=(), release=0):
        return self._call(self._aggregator.describe, without, release)

    def status(self, release=0):
        return self._call(self._aggregator.status, release)

    def effects(self, release=0):
        return self._call(self._aggregator.effects, release)

    def releases(self):
        found = []
        while page := self._call(self._aggregator.releases, found[-1].release if found else 0):
            found += page
        return found

    def remove(self, name):
        return self._call(self._aggregator.remove, name)

    def shut_out(self, name, *, lift=False):
        return names_among(self._call(self._aggregator.shut_out, name, "", lift))

    def revoke(self, serial, *, lift=False):
        return serials_among(self._call(self._aggregator.shut_out, "", read_serial(serial), lift))

    def train(self, frame, *, target, id_column, positive=None, progress=lambda doing: None, **keywords):
        options, target = TrainOptions(**keywords), find_column(frame, target)
        live = self._call(self._aggregator.trainings.describe, self._question, target)
        plan, notes = options.plan(options.rows(frame, target, positive, id_column, live), live)
        plan = replace(plan, question=self._question)

        async def start(caller):
            job, _ = await anext(news := self._aggregator.trainings.start(plan, caller))
            await news.aclose()
            return job

        report = self.watch_training(progress=progress, job=self._call(start))
        return replace(report, notes=(*report.notes, *notes))

    def watch_training(self, *, progress=lambda doing: None, job=""):
        seen, report = 0, None
        while not report:
            job, steps, report = self._call(self._aggregator.trainings.watch, job, seen, 1)
            seen += len(steps)
            for step in steps:
                progress(step)
        return report

    def cancel_training(self):
        self._call(self._aggregator.trainings.cancel)

    def backup(self, out):
        async def chunks(caller):
            return [chunk async for chunk in self._aggregator.backup(caller)]

        with new_backup(Path(out)) as draft:
            draft.write_bytes(b"".join(self._call(chunks)))

    def _forget(self, ids, names):
        return self._call(partial(self._aggregator.forget, names=names), ids)

    def _erasures(self, row, after):
        return self._call(self._aggregator.erasures, row, after)

    def _prune(self, keep):
        return self._call(self._aggregator.prune, keep)

    def _decide(self, batch, description):
        request = Request(batch, agents_digest=description.agents_digest)
        for each in self._call(self._aggregator.predict, request):
            rows = len(each.verdicts.probability)
            yield replace(
                each.verdicts,
                decisions=each.first_decision + np.arange(rows)
                if each.first_decision
                else np.zeros(rows, int),
                releases=np.full(rows, each.crowd.version),
                thresholds=np.full(rows, each.crowd.threshold),
            )

    def _explain(self, batch):
        return self._call(self._aggregator.explain, Request(batch))

    def _replay(self, subject):
        return self._call(self._aggregator.replay, subject)

    def _find_decisions(self, search):
        return self._call(self._aggregator.decisions, search)

    def _count_decisions(self, search):
        return self._call(self._aggregator.count_decisions, search)

    def _monitor(self, since, until):
        return self._call(self._aggregator.monitor, since, until)

    def _promote(self, release):
        return self._call(self._aggregator.promote, release)

    def _record(self, rows, report):
        return self._call(self._aggregator.report_outcomes, report)

    def _correlate(self, release):
        return self._call(self._aggregator.correlations, release)

    def _count_trained(self, prints, release):
        try:
            return self._call(self._aggregator.count_trained, prints, release)
        except DeniedError:
            return 0

    @property
    def _aggregator(self):
        if not self._consortium.aggregator:
            raise UnreachableError("The aggregator is not running.")
        return self._consortium.aggregator.about(self._question)

    def _call(self, operation, *arguments):
        self._consortium.beat()
        return self._consortium.run(operation(*arguments, self._caller))
