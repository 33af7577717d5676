"""Reading data sets as they were downloaded."""

from heatcount.data.dataset import Dataset, open_dataset
from heatcount.data.sample import Sample, benchmark_order
from heatcount.data.source import DataSource

__all__ = ["DataSource", "Dataset", "Sample", "benchmark_order", "open_dataset"]
