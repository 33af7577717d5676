"""What /metrics reports."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from heatcount.inference.result import CountResult


class Metrics:
    """One server's Prometheus metrics, in a registry of their own so that two servers can share a process."""

    def __init__(self) -> None:
        registry = CollectorRegistry()
        self.registry = registry
        ProcessCollector(registry=registry)
        self.requests = Counter("heatcount_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.request_seconds = Histogram("heatcount_request_seconds", "Time to answer.", ["route"], registry=registry)
        self.queued = Gauge("heatcount_queue_size", "Counts waiting or running.", registry=registry)
        self.queue_seconds = Histogram("heatcount_queue_seconds", "Time before a count starts.", registry=registry)
        self.dropped = Counter("heatcount_dropped", "Counts whose client went before they started.", registry=registry)
        self.stage_seconds = Histogram(
            "heatcount_stage_seconds", "Time in each stage of a count.", ["model", "stage"], registry=registry
        )
        self.batch_size = Histogram(
            "heatcount_batch_size", "Pairs in a run of the network.", ["model"], buckets=(1, 2, 4, 8), registry=registry
        )
        self.warnings = Counter("heatcount_warnings", "Warnings about inputs.", ["code"], registry=registry)
        self.jobs = Gauge("heatcount_evaluations", "Stored evaluation jobs.", ["status"], registry=registry)

    def counted(self, result: CountResult) -> None:
        """Record a count's time in each stage, and its warnings."""
        for stage, milliseconds in result.timings_ms.items():
            self.stage_seconds.labels(result.model, stage).observe(milliseconds / 1000)
        for warning in result.warnings:
            self.warnings.labels(warning.code).inc()

    def forget_model(self, name: str) -> None:
        """Or the registry would grow with every model that ever served."""
        for histogram in (self.stage_seconds, self.batch_size):
            histogram.remove_by_labels({"model": name})
