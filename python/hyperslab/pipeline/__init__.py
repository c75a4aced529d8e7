"""Where DALI's and rocAL's programs import these from."""

from hyperslab._pipeline import DataNode, Pipeline, pipeline_def

__all__ = ["DataNode", "Pipeline", "pipeline_def"]
