"""The data pipeline. `hyperslab.fn` has its operators."""

from hyperslab._pipeline.batch import Batch
from hyperslab._pipeline.iterator import BatchIterator, LastBatchPolicy
from hyperslab._pipeline.node import DataNode
from hyperslab._pipeline.pipeline import Pipeline, pipeline_def
from hyperslab._pipeline.sources import SampleInfo

__all__ = [
    "Batch",
    "BatchIterator",
    "DataNode",
    "LastBatchPolicy",
    "Pipeline",
    "SampleInfo",
    "pipeline_def",
]
