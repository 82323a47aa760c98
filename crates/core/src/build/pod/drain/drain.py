# Tells Ray to drain nodes. As a worker's hook it drains that worker, and waits until it is idle. As a job on the head
# it drains the nodes that it is given. It has no single quote outside its comments, so that a shell can quote it.
#
# It speaks gRPC itself: `import ray` would delay every idle worker, and Ray's client waits for a GCS that has gone.
import importlib.util
import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

started, settings = time.time(), json.loads(sys.argv[1])
deadline = started + settings["seconds"]


def pairs(file: str) -> "dict[str, str]":
    words = os.fsdecode(Path(sys.argv[2], file).read_bytes()).split("\0")
    return dict(word.partition("=")[::2] for word in words)


# The container's own command may have set variables that a hook does not get.
is_hook = "nodes" not in settings
flags, env = (pairs("cmdline"), pairs("environ")) if is_hook else ({}, dict(os.environ))
if is_hook and "--node_id" not in flags:
    # So old a Ray cannot drain.
    sys.exit()
sys.path[:0] = filter(None, env.get("PYTHONPATH", "").split(":"))
# This loads Ray's own messages without the rest of Ray.
sys.modules["ray"] = importlib.util.module_from_spec(importlib.util.find_spec("ray"))  # type: ignore
import grpc  # type: ignore  # noqa: E402
from ray.core.generated import autoscaler_pb2, gcs_service_pb2, node_manager_pb2  # noqa: E402


def is_on(name: str) -> bool:
    return env.get(name, "").lower() in ("1", "true")


def authorization() -> "dict[str, str]":
    # Ray's own order. Whether an unset mode means tokens depends on its version, and one that wants none ignores it.
    usual = Path(env.get("HOME", ""), ".ray/auth_token")
    if is_on("RAY_ENABLE_K8S_TOKEN_AUTH"):
        usual = Path("/var/run/secrets/ray.io/serviceaccount/token")
    file = Path(env.get("RAY_AUTH_TOKEN_PATH") or usual)
    token = env.get("RAY_AUTH_TOKEN") or (file.read_text() if os.access(file, os.R_OK) else "")
    is_off = env.get("RAY_AUTH_MODE", "").lower() == "disabled"
    return {} if is_off or not token else {"authorization": "Bearer " + token.strip()}


def connect(address: str) -> Any:
    # The second is how long a connection may take.
    options = [("grpc.enable_http_proxy", 0), ("grpc.min_reconnect_backoff_ms", 3000)]
    if not is_on("RAY_USE_TLS"):
        return grpc.insecure_channel(address, options)
    files = [Path(env["RAY_TLS_" + name]).read_bytes() for name in ("CA_CERT", "SERVER_KEY", "SERVER_CERT")]
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(*files), options)


def call(channel: Any, messages: Any, service: str, method: str, **fields: Any) -> Any:
    request = getattr(messages, method + "Request")(**fields).SerializeToString()
    send = channel.unary_unary(f"/ray.rpc.{service}Service/{method}")
    reply = send(request, timeout=min(5, max(1, deadline - time.time())), metadata=list(authorization().items()))
    return getattr(messages, method + "Reply").FromString(reply)


def ask(raylet: Any, method: str, **fields: Any) -> Any:
    return call(raylet, node_manager_pb2, "NodeManager", method, **fields)


def hold(node: bytes) -> Any:
    # A draining raylet ends with its last task, before it has noticed that it stores the result. That result is then
    # lost. So a crumb of it is reserved, which keeps it running until its pod stops it. Returns a channel to it.
    nodes = call(gcs, gcs_service_pb2, "NodeInfoGcs", "GetAllNodeInfo", node_selectors=[{"node_id": node}])
    # A raylet that has not joined, or that Ray has given up, has no work. The state of a live node is 0.
    if is_hook and all(it.state for it in nodes.node_info_list):
        sys.exit()
    host, port = nodes.node_info_list[0].node_manager_address, nodes.node_info_list[0].node_manager_port
    raylet = connect(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
    load = ask(raylet, "GetResourceLoad").resources
    if is_hook and load.idle_duration_ms > 500:
        return None
    for name in (name for name in load.resources_total if name.startswith(("memory", "node:"))):
        bundle = {"bundle_id": {"placement_group_id": os.urandom(18)}, "unit_resources": {name: 0.0001}}
        if ask(raylet, "PrepareBundleResources", bundle_specs=[bundle]).success:
            break
    # A raylet that drains already refuses that, and is held by whoever drained it.
    return raylet


def drain(node_id: str, why: str) -> Any:
    node, raylet = bytes.fromhex(node_id), None
    try:
        raylet = hold(node)
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.UNAVAILABLE and head_is_gone():
            raise
    except (ValueError, AttributeError, IndexError):
        # Another Ray has other messages, and drains all the same.
        pass
    notice = {"reason": "DRAIN_NODE_REASON_PREEMPTION", "deadline_timestamp_ms": int(deadline * 1000)}
    call(gcs, autoscaler_pb2, "autoscaler.AutoscalerState", "DrainNode", node_id=node, reason_message=why, **notice)
    return raylet


def is_idle(raylet: Any) -> bool:
    with suppress(grpc.RpcError):
        # The object store is one of these. Work that asks for no resource shows only in its process.
        load = ask(raylet, "GetResourceLoad").resources
        if all(total - load.resources_available.get(name, 0) < 0.0005 for name, total in load.resources_total.items()):
            processes = ask(raylet, "GetNodeStats").core_workers_stats
            return not any(it.num_running_tasks or it.actor_id.strip(b"\xff") for it in processes)
    return False


def raylet_runs() -> bool:
    with suppress(OSError):
        return "--node_id" in pairs("cmdline")
    return False


def head_is_gone() -> bool:
    try:
        gcs.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=1)
    except grpc.RpcError as error:
        return bool(error.code() == grpc.StatusCode.UNAVAILABLE)
    return False


def job_has_ended() -> bool:
    from http.client import HTTPConnection

    with suppress(Exception):
        dashboard = HTTPConnection(*settings["dashboard"], timeout=2)  # type: ignore
        dashboard.request("GET", "/api/jobs/", headers={"User-Agent": "rayward", **authorization()})
        return {job["status"] for job in json.load(dashboard.getresponse())} <= {"SUCCEEDED", "FAILED", "STOPPED"}
    return False


def wait(raylet: Any) -> None:
    idle_looks, next_job_check = 0, time.time() + 0.3
    while time.time() < deadline and raylet_runs():
        # The raylet counts its objects ten times a second, so one look is not enough.
        idle_looks = idle_looks + 1 if raylet and is_idle(raylet) else 0
        # Without a head, the whole cluster is going. The first failure may be only a lost connection.
        if idle_looks == 2 or (head_is_gone() and head_is_gone()):
            return
        # What a finished job has left behind is not worth waiting for.
        if settings["dashboard"] and time.time() > next_job_check:
            if job_has_ended():
                return
            next_job_check = time.time() + 5
        time.sleep(0.25 if raylet else 0.05)


gcs = connect(flags["--gcs-address"] if is_hook else env["RAY_ADDRESS"])
if not is_hook:
    failures = 0
    for node_id in settings["nodes"]:
        try:
            drain(node_id, "Its node is cordoned.")
        except grpc.RpcError as error:
            print(node_id, error, file=sys.stderr)
            failures += 1
    # A drain cannot be undone, so the job fails only if it has told nobody.
    sys.exit(int(failures == len(settings["nodes"])))
try:
    held = drain(flags["--node_id"], "Its pod is being deleted.")
except grpc.RpcError as error:
    # Any other failure fails the hook, which gives the pod an event.
    if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.UNIMPLEMENTED):
        sys.exit()
    raise
if not settings["ownHookLast"]:
    print(flush=True)
wait(held)
