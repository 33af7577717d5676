"""Every kind of job. To add one, write its file and name it here."""

from heatcount.serve.jobs.adaptation_kind import AdaptationKind
from heatcount.serve.jobs.batch_kind import BatchKind
from heatcount.serve.jobs.collection_kind import CollectionKind
from heatcount.serve.jobs.evaluation_kind import EvaluationKind
from heatcount.serve.jobs.kind import JobKind

JOB_KINDS: tuple[type[JobKind], ...] = (
    EvaluationKind,
    BatchKind,
    CollectionKind,
    AdaptationKind,
)
