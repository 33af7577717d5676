"""Miniature data sets with the real ones' folder and file names, and other helpers."""

import io
import json
import os
import re
import struct
import subprocess
import sys
import time
import zipfile
import zlib
from contextlib import contextmanager
from pathlib import Path

import cv2
import httpx
import numpy as np
from PIL import Image
from scipy.io import savemat

from heatcount.imaging.decoding import decode_image
from heatcount.training.engine.run_folder import RunFolder
from heatcount.training.methods.registry import method_class

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "heatcount"]
QUICK = ["--no-pretrained", "--batch-size", "2", "--crop", "64", "--device", "cpu"]
TINY_MODEL = ROOT / "tests/released/529049b/model.onnx"
TINY_TRANSFORMER = "test_vit"
TINY_LARGE = ["--arch", "large", "--backbone", TINY_TRANSFORMER]


def small_network_for(method):
    arch = method_class(method).architecture or "lite"
    narrow = ["--set", "arch_options.width=32"] if arch in ("irast", "mtcp") else []
    teacher = ["--set", f"method_options.teacher_backbone={TINY_TRANSFORMER}"] if method == "distill" else []
    return ["--method", method, "--arch", arch, "--backbone", "resnet18", *narrow, *teacher]


def save_and_stop(folder, state, save=RunFolder.save_state):
    """In place of `RunFolder.save_state`: Ctrl+C just after it."""
    save(folder, state)
    raise KeyboardInterrupt


def noise(width=64, height=48, channels=3, seed=0):
    shape = (height, width, channels) if channels > 1 else (height, width)
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def scenery(width, height):
    """With as much detail in each octave, as a sharp photo has."""
    rng = np.random.default_rng(0)
    octaves = [rng.standard_normal((height // 2**n + 1, width // 2**n + 1), np.float32) for n in range(6)]
    grey = 128 + 14 * sum(cv2.resize(octave, (width, height)) for octave in octaves)
    return np.dstack([grey.clip(0, 255).astype(np.uint8)] * 3)


def read_image(source, modality):
    return decode_image(source, modality).image


def png_header(width, height):
    """A small file that claims a large size."""
    content, header = io.BytesIO(), b"IHDR" + struct.pack(">II5B", width, height, 8, 2, 0, 0, 0)
    Image.fromarray(noise()).save(content, "PNG")
    return content.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + content.getvalue()[33:]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def write_image(path, pixels=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(noise() if pixels is None else pixels).save(path, **options)
    return path


def rgbtcc_sample(folder, name, points):
    write_image(folder / f"{name}_RGB.jpg")
    write_image(folder / f"{name}_T.jpg", noise(seed=1))
    if points is not None:
        write(folder / f"{name}_GT.json", json.dumps({"points": points, "count": len(points)}))


def dronergbt_sample(folder, number, points):
    write_image(folder / "RGB" / f"{number}.jpg")
    write_image(folder / "Infrared" / f"{number}R.jpg", noise(seed=1))
    people = "".join(f"<object><name>person</name><point><x>{x}</x><y>{y}</y></point></object>" for x, y in points)
    write(folder / "GT_" / f"{number}R.xml", f"<annotation>{people}</annotation>")


def shanghaitech_sample(folder, number, points, pixels=None, truth="ground_truth"):
    write_image(folder / "images" / f"IMG_{number}.jpg", pixels)
    record = np.empty((1, 1), [("location", object), ("number", object)])
    record[0, 0] = (np.array(points, float).reshape(-1, 2), np.array([[len(points)]]))
    cell = np.empty((1, 1), object)
    cell[0, 0] = record
    (folder / truth).mkdir(exist_ok=True)
    savemat(folder / truth / f"GT_IMG_{number}.mat", {"image_info": cell})


def ucf_qnrf_sample(folder, number, points, pixels=None):
    write_image(folder / f"img_{number:04}.jpg", pixels)
    savemat(folder / f"img_{number:04}_ann.mat", {"annPoints": np.array(points, np.float32).reshape(-1, 2)})


def voc_sample(folder, name, boxes, channels=1):
    write_image(folder / "JPEGImages" / f"{name}.jpg", noise(channels=channels))
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = (f"<object><name>{kind}</name><bndbox>{corners.format(*box)}</bndbox></object>" for kind, *box in boxes)
    write(folder / "Annotations" / f"{name}.xml", f"<annotation>{''.join(objects)}</annotation>")


def zipped(folder, prefix=""):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, f"{prefix}{path.relative_to(folder)}")
    return content.getvalue()


def assert_problem(answer, status, field=None):
    assert answer.status_code == answer.json()["status"] == status, answer.text
    assert answer.headers["content-type"] == "application/problem+json"
    assert answer.json().get("field") == field
    return answer.json()["detail"]


def polygons(**rings):
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
        for name, ring in rings.items()
    ]
    return {"type": "FeatureCollection", "features": features}


def wait_for(condition, process, seconds=600):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert process.poll() is None, "the process ended first"
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return result


def finished(client, job):
    """The job, once it is done."""
    address = f"/v1/jobs/{job['id']}"
    wait_for(lambda: client.get(address).json()["finished"], client.process)
    ended = client.get(address).json()
    assert ended["status"] == "done", ended["error"]
    return ended


@contextmanager
def serving(command, log, env=None, cwd=None):
    """Start a server on a free loopback port and yield a client for it, with the server's `process` and `log`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("HEATCOUNT_")}
    env = (
        inherited
        | {"HEATCOUNT_PORT": "0", "HEATCOUNT_DEMO": "false", "HEATCOUNT_STATE_DIR": str(log.parent / "state")}
        | (env or {})
    )
    with log.open("w") as output:
        process = subprocess.Popen([*map(str, command)], stdout=output, stderr=output, env=env, cwd=cwd)
    try:
        address = wait_for(lambda: re.search(r"http://127\.0\.0\.1:\d+", log.read_text()), process)[0]
        with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
            client.process, client.log = process, log
            yield client
    finally:
        process.terminate()
        process.wait(60)


def record(path, frames, fps):
    deep = frames[0].dtype == np.uint16
    settings = [cv2.VIDEOWRITER_PROP_DEPTH, cv2.CV_16U, cv2.VIDEOWRITER_PROP_IS_COLOR, 0] if deep else []
    codec, size = cv2.VideoWriter.fourcc(*"FFV1"), frames[0].shape[1::-1]
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, codec, fps, size, settings)
    for frame in frames:
        writer.write(frame if deep else frame[..., ::-1].copy())
    writer.release()
    return path
