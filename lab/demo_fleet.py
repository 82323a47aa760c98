"""The drivers and the Serve application of `./dev demo --ui`. A job's name chooses its driver."""

import importlib
import itertools
import sys
import time
from typing import Any

ray: Any = importlib.import_module("ray")


class Model:
    def __init__(self, version: int) -> None:
        # The second version never loads, so its upgrade stays in the middle.
        time.sleep(0 if version == 1 else 1e6)

    def __call__(self) -> str:
        return "hello"


class Trainer:
    def step(self, number: int) -> float:
        time.sleep(1)
        return 1 / (1 + number / 20)


def model(args: dict[str, int]) -> Any:
    return importlib.import_module("ray.serve").deployment(Model).bind(args["version"])


def main(name: str) -> None:
    trainer = ray.remote(Trainer).options(num_gpus=16 if name == "sweep" else 1).remote()
    for number in itertools.count() if name == "finetune" else range(5):
        print(f"step {number}: loss {ray.get(trainer.step.remote(number)):.4f}", flush=True)
    if name == "tokenize":
        raise FileNotFoundError("/data/captions/shard-0017.jsonl")


if __name__ == "__main__":
    main(sys.argv[1])
