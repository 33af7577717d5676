from heatcount.pipeline.scenes import count_scene

__all__ = ["count_scene"]
