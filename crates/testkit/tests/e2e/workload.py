"""Work for a test's cluster. Actors are detached, and each actor or task takes one CPU."""

import sys
import time
from typing import Any

import ray


class Counter:
    def __init__(self) -> None:
        self.calls = 0

    def count(self) -> int:
        self.calls += 1
        return self.calls


def counter(name: str, **placement: Any) -> Any:
    actor: Any = ray.remote(Counter)
    options = actor.options(
        name=name, lifetime="detached", get_if_exists=True, num_cpus=1, max_restarts=-1, **placement
    )
    return options.remote()


def on(address: str) -> dict[str, Any]:
    return {"resources": {f"node:{address}": 0.01}}


def sleep() -> None:
    time.sleep(3600)


command, *arguments = sys.argv[1:]
ray.init(namespace="test", log_to_driver=False)
if command == "count":
    # On an old Ray, a method does not keep its actor's handle alive.
    counters = [counter(name) for name in arguments]
    print(*ray.get([each.count.remote() for each in counters]))
elif command == "kill":
    for name in arguments:
        ray.kill(ray.get_actor(name))
elif command == "occupy":
    actor_node, task_node = arguments
    busy = counter("busy", **on(actor_node))
    ray.get(busy.count.remote())
    ray.get(ray.remote(sleep).options(**on(task_node)).remote())
