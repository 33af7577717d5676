"""MOVING."""

from heatcount.serve.jobs.evaluation_kind import EVALUATION as EVALUATION
