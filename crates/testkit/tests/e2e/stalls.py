"""Drivers that stall, and drivers that only look like it. Each gives up its work once /shared/recover exists."""

import os
import socket
import sys
import threading
import time
from pathlib import Path
from typing import Any

import ray
from ray.util.placement_group import placement_group, remove_placement_group


def is_over() -> bool:
    return Path("/shared/recover").exists()


def wait() -> None:
    while not is_over():
        time.sleep(0.5)


@ray.remote
def nap(seconds: float) -> None:
    time.sleep(seconds)


@ray.remote
class Holder:
    def call(self) -> None:
        pass


@ray.remote
class Waiter:
    pass


@ray.remote(max_restarts=-1)
class Fragile:
    def __init__(self) -> None:
        if not is_over():
            threading.Timer(3, os._exit, [3]).start()


def impossible() -> None:
    task = nap.options(num_gpus=4).remote(0)
    wait()
    ray.cancel(task)


def too_large() -> None:
    group = placement_group([{"CPU": 1}] * 4, strategy="STRICT_SPREAD", name="ring")
    wait()
    remove_placement_group(group)


def held() -> None:
    holder = Holder.options(num_cpus=1).remote()
    ray.get(holder.call.remote())
    kept.append(Waiter.options(num_cpus=1).remote())
    wait()
    ray.kill(holder)


def needs_worker() -> None:
    ray.get(nap.options(resources={"disk": 1}).remote(0))


def plain_actor() -> None:
    ray.get(Holder.remote().call.remote())


def fragile() -> None:
    kept.append(Fragile.remote())


def slow_environment() -> None:
    silent = socket.create_server(("127.0.0.1", 9999))
    environment = {"pip": ["--index-url=http://127.0.0.1:9999/", "anything"]}
    kept.extend([silent, nap.options(runtime_env=environment).remote(0)])


def queue() -> None:
    ray.get([nap.options(num_cpus=0, resources={"queue": 1}).remote(0.2) for _ in range(3000)])


def long_task() -> None:
    ray.get([nap.options(num_cpus=0, resources={"long_task": 1}).remote(3600) for _ in range(3)])


def spare_actor() -> None:
    holder = Holder.options(num_cpus=0, resources={"spare_actor": 1}).remote()
    ray.get(holder.call.remote())
    kept.append(Waiter.options(num_cpus=0, resources={"spare_actor": 1}).remote())
    while True:
        ray.get(holder.call.remote())
        time.sleep(5)


def sleeps() -> None:
    kept.append(Holder.remote())


def data() -> None:
    class Slow:
        def __call__(self, batch: Any) -> Any:
            time.sleep(2)
            return batch

    # Data asks for the smallest pool at once, and works with the actors that it gets.
    ray.data.DataContext.get_current().wait_for_min_actors_s = -1
    rows = ray.data.from_items(list(range(800)), override_num_blocks=200)
    rows.map_batches(Slow, concurrency=(3, 4), num_cpus=1, batch_size=4).materialize()


def tune() -> None:
    import ray.tune

    def trial(_: Any) -> None:
        time.sleep(45)

    ray.tune.Tuner(trial, tune_config=ray.tune.TuneConfig(num_samples=20)).fit()


def train(**each: float) -> None:
    from ray.train import ScalingConfig
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    def loop() -> None:
        time.sleep(3600)

    scaling = ScalingConfig(num_workers=1, resources_per_worker=each or None)
    DataParallelTrainer(loop, scaling_config=scaling).fit()


def train_with_queue() -> None:
    def later() -> None:
        while ray.available_resources().get("CPU"):
            time.sleep(1)
        kept.append(nap.remote(0))

    threading.Thread(target=later).start()
    train()


def train_needs_worker() -> None:
    train(disk=1)


kept: list[Any] = []
ray.init()
globals()[sys.argv[1]]()
time.sleep(3600)
