"""Rayward's submitter: `await`, `submit`, `shortcut` or `follow`. It starts without importing Ray."""

# ruff: noqa: E402
from __future__ import annotations

import sys

# A file such as signal.py in the working directory must not stand in for Python's own.
sys.path[:] = filter(None, sys.path)

import codecs
import contextlib
import importlib
import json
import os
import signal
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import Any, NoReturn

ENV = os.environ
URL = "http://" + ENV["RAYWARD_ADDRESS"]
JOB = "/api/jobs/" + urllib.parse.quote(ENV["RAY_JOB_SUBMISSION_ID"], safe="")
PATIENCE = int(ENV["RAYWARD_PATIENCE"])
NOT_SUBMITTED, OTHER_HEAD, UNREACHABLE = 10, 3, 4
# Ray sends a log whole or not at all, so a long one is only ever streamed.
LONG_LOG = 4_000_000
# Only a log may be longer, and Ray declares its length.
LONGEST_REPLY = 32 << 20
# Each changes what Ray's command line does.
CLI_SETTINGS = {"RAY_ADDRESS", "RAY_API_SERVER_ADDRESS", "RAY_JOB_HEADERS", "RAY_JOB_SUBMIT_HOOK"}


def leave(code: int, why: str) -> NoReturn:
    print(why, flush=True)
    os._exit(code)


def headers() -> dict[str, str]:
    token = ENV.get("RAY_AUTH_TOKEN", "")
    path = "/var/run/secrets/ray.io/serviceaccount/token"
    if not token and os.path.exists(path):
        with open(path) as file:
            token = file.read()
    return {"x-ray-authorization": "Bearer " + token.strip()} if token else {}


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the token to a stranger."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


async def refuse_redirect(*_: Any) -> None:
    raise ConnectionError("redirected")


def call(path: str, body: bytes | None = None, timeout: int = 10) -> bytes:
    request = urllib.request.Request(URL + path, body, {"Content-Type": "application/json", **headers()})
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), NoRedirects)
    with opener.open(request, timeout=timeout) as reply:
        return bytes(reply.read(None if reply.length is not None and path.endswith("/logs") else LONGEST_REPLY))


def denies_job(error: Exception) -> bool:
    """Only Ray's own words count: a proxy's 404 must not pass for the loss of the job."""
    with contextlib.suppress(Exception):
        return isinstance(error, urllib.error.HTTPError) and error.code == 404 and b"does not exist" in error.read(4096)
    return False


def job() -> Any:
    """The job, or None if Ray does not have it. A missing Ray is waited for."""
    deadline, told = time.monotonic() + PATIENCE, False
    while True:
        try:
            info = json.loads(call(JOB))
            if not isinstance(info["status"], str):
                raise ValueError("the reply is not Ray's")
            return info
        except Exception as error:
            if denies_job(error):
                return None
            if time.monotonic() > deadline:
                leave(UNREACHABLE, f"Ray at {URL} has not answered for {PATIENCE}s: {error}")
            if not told:
                print(f"Waiting for Ray at {URL}: {error}", file=sys.stderr)
            told = True
            time.sleep(0.5)


def session() -> str:
    name = json.loads(call("/api/version")).get("session_name")
    if name:
        return str(name)
    nodes = json.loads(call("/api/v0/nodes?limit=10000"))["data"]["result"]["result"]
    return str(next(node["node_id"] for node in nodes if node["is_head_node"] and node["state"] == "ALIVE"))


def is_new() -> bool:
    """Whether the job is to be submitted. Only the operator may start it on another head than its own."""
    deadline, expected = time.monotonic() + PATIENCE, ENV.get("RAYWARD_SESSION")
    while job() is None:
        try:
            call("/api/gcs_healthz")
            if expected is None or session() == expected:
                return True
            leave(OTHER_HEAD, "The job may not be submitted to this head; leaving it to the operator.")
        except Exception as error:
            if time.monotonic() > deadline:
                leave(UNREACHABLE, f"Ray at {URL} has not been healthy for {PATIENCE}s: {error}")
            time.sleep(0.5)
    return False


def submit() -> None:
    request = json.loads(ENV["RAYWARD_REQUEST"])
    has_files = any(key in request.get("runtime_env", {}) for key in ("working_dir", "py_modules", "pip", "conda"))
    for tries_left in reversed(range(5)):
        if not is_new():
            return
        try:
            if has_files:
                sdk = importlib.import_module("ray.job_submission")
                sdk.JobSubmissionClient(URL, headers=headers()).submit_job(**request)
            else:
                call("/api/jobs/", json.dumps(request).encode(), 60)
        except Exception as error:
            words = error.read(LONG_LOG).decode(errors="replace") if isinstance(error, urllib.error.HTTPError) else ""
            print(words or error, file=sys.stderr)
            if not tries_left:
                sys.exit(1)
            time.sleep(1)


def plain_request(words: list[str]) -> dict[str, Any] | None:
    """What `ray job submit` would send for these words, if it would upload, rewrite and reject nothing."""
    end = words.index("--")
    flags, entrypoint = [word for word in words[3:end] if word != "--no-wait"], words[end + 1 :]
    request: dict[str, Any] = {"runtime_env": {}, "metadata": {}}
    for at in range(0, len(flags), 2):
        field, value = flags[at][2:].replace("-json", "").replace("-", "_"), flags[at + 1]
        request[field] = value if field in ("address", "submission_id") else json.loads(value)
    del request["address"]
    request["entrypoint"] = importlib.import_module("subprocess").list2cmdline(entrypoint)
    environment = request["runtime_env"]
    is_text = all(isinstance(value, str) for value in environment.get("env_vars", {}).values())
    return request if entrypoint and is_text and set(environment) <= {"env_vars"} else None


def shortcut(words: list[str]) -> bool:
    """Spares most jobs the seconds that Ray's command line takes to start. Returns whether Ray has the job."""
    try:
        request = None if CLI_SETTINGS & set(ENV) else plain_request(words)
        if request is None:
            return False
        receipt = json.loads(call("/api/jobs/", json.dumps(request).encode(), 60))["submission_id"]
    except Exception:
        # The command line tries next, and explains what is wrong.
        return not is_new()
    print(f"Job '{receipt}' submitted successfully", flush=True)
    return True


class Log:
    """Prints each part of the log once, although Ray sends it from its start on every connection."""

    def __init__(self) -> None:
        self.printed, self.lock, self.closed = 0, threading.Lock(), threading.Event()

    def show(self, offset: int, text: str) -> None:
        with self.lock:
            sys.stdout.write(text[max(0, self.printed - offset) :])
            sys.stdout.flush()
            self.printed = max(self.printed, offset + len(text))

    def fetch(self) -> None:
        if self.printed < LONG_LOG:
            self.show(0, json.loads(call(JOB + "/logs", timeout=60))["logs"])

    async def tail(self) -> None:
        aiohttp = importlib.import_module("aiohttp")
        trace = aiohttp.TraceConfig()
        trace.on_request_redirect.append(refuse_redirect)
        async with aiohttp.ClientSession(headers=headers(), trace_configs=[trace]) as client:
            socket, offset = await client.ws_connect(URL + JOB + "/logs/tail", max_msg_size=0), 0
            async for message in socket:
                self.show(offset, message.data)
                offset += len(message.data)

    def stream(self) -> None:
        """Where a websocket cannot be had, the whole log is polled instead."""
        while True:
            self.closed.clear()
            with contextlib.suppress(Exception):
                importlib.import_module("asyncio").run(self.tail())
                self.closed.set()
            with contextlib.suppress(Exception):
                self.fetch()
            time.sleep(2 + self.printed / 1e6)


def follow() -> None:
    log = Log()
    threading.Thread(target=log.stream, daemon=True).start()
    while True:
        info = job()
        if info is None:
            leave(OTHER_HEAD, "Ray no longer has the job; leaving it to the operator.")
        if info["status"] in ("SUCCEEDED", "FAILED", "STOPPED"):
            break
        time.sleep(0.5)
    try:
        log.fetch()
        if log.printed >= LONG_LOG:
            log.closed.wait(10)
    except Exception as error:
        print(f"The end of the log cannot be read: {error}", file=sys.stderr)
    leave(0, f"Job {info['submission_id']} ended: {info['status']}")


signal.signal(signal.SIGTERM, lambda *_: os._exit(143))
sys.stdout = codecs.getwriter("utf-8")(sys.stdout.buffer, "replace")
if sys.argv[1] == "await":
    sys.exit(NOT_SUBMITTED if is_new() else 0)
elif sys.argv[1] == "submit":
    submit()
elif sys.argv[1] == "shortcut":
    sys.exit(0 if shortcut(sys.argv[2:]) else NOT_SUBMITTED)
else:
    follow()
