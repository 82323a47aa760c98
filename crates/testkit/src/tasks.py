"""A driver that runs a task for each `NAME.order` in /shared. No task is retried, so a lost one shows."""

import importlib
import os
import time
from pathlib import Path
from typing import Any

ray: Any = importlib.import_module("ray")

SHARED = Path("/shared")


def note(name: str, text: str) -> None:
    (SHARED / f"{name}.draft").write_text(text)
    (SHARED / f"{name}.draft").rename(SHARED / name)


def task(name: str) -> bytes:
    note(f"{name}.pod", os.environ["RAY_CLOUD_INSTANCE_ID"])
    while not (SHARED / f"{name}.end").exists():
        time.sleep(0.1)
    # So large a result stays on the worker until the driver fetches it.
    return bytes(1 << 20)


class Actor:
    def __init__(self, name: str) -> None:
        note(f"{name}.pod", os.environ["RAY_CLOUD_INSTANCE_ID"])


def start(order: Path) -> None:
    name, (kind, address) = order.stem, order.read_text().split(",")
    order.unlink()
    place = {"resources": {f"node:{address}": 0.01}} if address else {}
    if kind == "actor":
        ray.remote(Actor).options(name=name, lifetime="detached", num_cpus=1, **place).remote(name)
    else:
        running[name] = ray.remote(task).options(max_retries=0, **place).remote(name)


def collect(name: str) -> None:
    if ray.wait([running[name]], timeout=0)[0]:
        try:
            note(f"{name}.result", str(len(ray.get(running.pop(name)))))
        except ray.exceptions.RayError as error:
            note(f"{name}.result", repr(error))


ray.init(log_to_driver=False)
running: dict[str, Any] = {}
while not (SHARED / "exit-code").exists():
    for order in SHARED.glob("*.order"):
        start(order)
    for name in list(running):
        collect(name)
    time.sleep(0.1)
