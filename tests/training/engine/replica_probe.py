"""Run by torchrun: the real command, after which each process saves what it holds and which images it counted."""

import sys
from pathlib import Path

import torch

from heatcount.cli import main
from heatcount.training.engine import loop, replicas, validation

counted, run, evaluate = [], loop.Trainer.run, validation.evaluate


def evaluate_and_note(counter, samples, **options):
    counted.extend(sample.id for sample in samples)
    return evaluate(counter, samples, **options)


def run_and_save(trainer):
    run(trainer)
    held = {"state": trainer.method.state_dict(), "counted": counted, "crops": trainer.steps[0].labeled.images.rgb}
    torch.save(held, Path(sys.argv[1]) / f"rank{replicas.rank()}.pt")


loop.Trainer.run, validation.evaluate = run_and_save, evaluate_and_note
main(sys.argv[2:])
