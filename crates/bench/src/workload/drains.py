"""A fixed amount of work. Each try of a task notes the time in a file of its own, ten times a second."""

import importlib
import os
import sys
import time
from pathlib import Path
from typing import Any

ray: Any = importlib.import_module("ray")


def work(folder: str, seconds: float) -> None:
    start = time.time()
    with open(f"{folder}/{os.environ['RAY_CLOUD_INSTANCE_ID']}.{start}", "w", buffering=1) as notes:
        while time.time() < start + seconds:
            notes.write(f"{time.time()}\n")
            time.sleep(0.1)
        notes.write(f"{time.time()}\ndone\n")


folder, tasks, seconds = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
ray.init(log_to_driver=False)
Path(folder + ".start").write_text(str(time.time()))
ray.get([ray.remote(work).options(max_retries=-1).remote(folder, seconds) for _ in range(tasks)])
Path(folder + ".draft").write_text(str(time.time()))
Path(folder + ".draft").rename(folder + ".end")
