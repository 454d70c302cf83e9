"""How much faster a GPU trains many agents' first opinions than the CPU does, and whether they are as good.

    python -m benchmarks.speed.gpu [--agents 1000] [--rows 100000]

Only the networks' training is timed, since encoding and the fitting of trust run on the CPU either way.
Exits non-zero if a target is missed. With no GPU, it gives the CPU's figures alone.
"""

import argparse
import sys
import time
from dataclasses import replace

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from wocbots.crowd.rules import Recipe
from wocbots.data.arrays import Floats
from wocbots.learners.networks.job import Job, NetworkSpec, Schedule
from wocbots.learners.networks.local_trainer import local_trainer

SPEED_TARGET = 20
AUC_GAP_TARGET = 0.003
INPUTS = 400
INPUTS_AN_AGENT = 40  # four columns of numbers, once encoded
UNSEEN_ROWS = 20_000


def draw_rows(count: int, random: np.random.Generator) -> tuple[Floats, Floats]:
    inputs = random.standard_normal((count, INPUTS), np.float32)
    risk = inputs[:, :100].sum(axis=1) / 5 + (np.abs(inputs[:, 100:140]) - 0.8).sum(axis=1) / 3
    return inputs, (risk + random.logistic(size=count) > 0).astype(np.float32)


def make_job(agents: int, rows: int, random: np.random.Generator) -> Job:
    """With the networks and the schedule that the default rules give a large table."""
    inputs, labels = draw_rows(rows, random)
    subsets = (random.choice(INPUTS, INPUTS_AN_AGENT, replace=False) for _ in range(agents))
    return Job(
        specs=tuple(NetworkSpec(subset, (Recipe.hidden,), seed) for seed, subset in enumerate(subsets)),
        schedule=Schedule("relu", "adamw", 600, 256, learning_rate=0.01, weight_decay=1000 / rows, seed=0),
        inputs=inputs,
        labels=labels,
        offsets=np.zeros(rows, np.float32),
        weights=np.ones((agents, rows), np.float32),
        folds=np.arange(rows) % Recipe.folds,
        copies=Recipe.folds,
    )


def measure(job: Job, device: str, inputs: Floats, labels: Floats) -> tuple[float, float]:
    """The seconds of training, and the ROC AUC of the agents' summed opinions on unseen rows."""
    trainer = local_trainer(device)
    trainer(replace(job, schedule=replace(job.schedule, steps=2)))  # torch loads much on first use
    started = time.perf_counter()
    networks = trainer(job)
    seconds = time.perf_counter() - started
    pairs = zip(networks, job.specs, strict=True)
    auc = roc_auc_score(labels, sum(network.log_odds(inputs[:, each.inputs]) for network, each in pairs))
    name = torch.cuda.get_device_name() if device == "cuda" else f"CPU, {torch.get_num_threads()} threads"
    print(f"{name}: {seconds:.1f} s, ROC AUC {auc:.4f}")
    return seconds, auc


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=100_000)
    given, random = parser.parse_args(), np.random.default_rng(0)
    job, unseen = make_job(given.agents, given.rows, random), draw_rows(UNSEEN_ROWS, random)
    print(f"{given.agents:,} agents on {given.rows:,} rows")
    cpu_seconds, cpu_auc = measure(job, "cpu", *unseen)
    if not torch.cuda.is_available():
        print("Torch finds no GPU, so the targets were not checked.")
        return True
    gpu_seconds, gpu_auc = measure(job, "cuda", *unseen)
    speed, gap = cpu_seconds / gpu_seconds, abs(gpu_auc - cpu_auc)
    print(f"{speed:.1f} times as fast (target {SPEED_TARGET}), AUC {gap:.4f} apart (target {AUC_GAP_TARGET})")
    return speed >= SPEED_TARGET and gap <= AUC_GAP_TARGET


if __name__ == "__main__":
    sys.exit(not main())
