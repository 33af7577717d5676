"""What `heatcount adapt` gains on a camera, from ten labelled frames or from none.

    python benchmarks/adapting.py DATA [DATA ...] [--model lite] [--labels 0] [--seeds 0 1] [--test]

It adapts on a camera's earlier frames, and scores on later ones: the test split with --test, and else validation
frames. Where a camera has only one split besides its test split, that one is cut in two.
"""

import argparse
import json
import tempfile
from pathlib import Path

from heatcount import Counter, evaluate, open_dataset
from heatcount.adaptation.budget import MOST_UNLABELED
from heatcount.adaptation.frames import CameraFrames
from heatcount.adaptation.pipeline import adapt
from heatcount.data import Sample
from heatcount.data.sample import spread


def divide(data: str, test: bool) -> tuple[list[Sample], list[Sample]]:
    """The frames to adapt on, and those to score on."""
    dataset = open_dataset(data)
    splits = [dataset.split(name) for name in ("train", "val") if name in dataset.splits]
    if test:
        return splits[0], dataset.split("test")
    if len(splits) == 2:
        return splits[0], splits[1]
    half = len(splits[0]) // 2
    return splits[0][:half], splits[0][half:]


def error_of(model: str, samples: list[Sample]) -> float:
    return round(evaluate(Counter(model, runtime="onnxruntime"), samples).game[0], 3)


def measure(data: str, options: argparse.Namespace) -> dict[str, object]:
    own, scored = divide(data, options.test)
    scored = spread(scored, options.most_scored)
    labeled = spread(own, options.labels)
    unlabeled = [sample.without_label() for sample in spread(own, options.most_frames) if sample not in labeled]
    frames = CameraFrames.of(open_dataset(data).source, labeled, unlabeled)
    runs = []
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as folder:
            result = adapt(frames, Path(folder), options.model, seed=seed)
            after = error_of(result["model"], scored)
        runs.append({"after": after, "verdict": result["verdict"], "seconds": round(result["seconds"])})
    return {"camera": frames.name, "scored": len(scored), "before": error_of(options.model, scored), "runs": runs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--model", default="bundled")
    parser.add_argument("--labels", type=int, default=10)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--most-frames", type=int, default=MOST_UNLABELED, help="unlabelled, of each camera")
    parser.add_argument("--most-scored", type=int, default=120)
    parser.add_argument("--test", action="store_true")
    options = parser.parse_args()
    for data in options.data:
        print(json.dumps(measure(data, options)), flush=True)


if __name__ == "__main__":
    main()
