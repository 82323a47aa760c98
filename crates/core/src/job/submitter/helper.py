"""Rayward's submitter: `await`, `submit`, `follow` or `attend`. It starts without importing Ray."""

# ruff: noqa: E402
from __future__ import annotations

import sys

# A file such as signal.py in the working directory must not stand in for Python's own.
sys.path[:] = filter(None, sys.path)

import codecs
import contextlib
import importlib
import io
import json
import os
import shlex
import signal
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from typing import Any, NoReturn

ENV = os.environ
URL = "http://" + ENV["RAYWARD_ADDRESS"]
JOB = "/api/jobs/" + urllib.parse.quote(ENV["RAY_JOB_SUBMISSION_ID"], safe="")
PATIENCE = int(ENV["RAYWARD_PATIENCE"])
NOT_SUBMITTED, OTHER_HEAD, UNREACHABLE = 10, 3, 4
LONGEST_REPLY = 32 << 20
# Ray reads a log in blocks of this size.
BLOCK = 1 << 16


def leave(code: int, why: str) -> NoReturn:
    print(why, flush=True)
    os._exit(code)


def token() -> str:
    """From where Ray's own tools take it. It is read each time, since Kubernetes renews a service account's."""
    if ENV.get("RAY_AUTH_TOKEN", "").strip():
        return ENV["RAY_AUTH_TOKEN"].strip()
    usual = ["/var/run/secrets/ray.io/serviceaccount/token", os.path.expanduser("~/.ray/auth_token")]
    for path in [ENV.get("RAY_AUTH_TOKEN_PATH", ""), *usual]:
        with contextlib.suppress(OSError), open(path) as file:
            return file.read().strip()
    return ""


# A Ray with authentication off may refuse a token.
sends_token = True


def headers(with_token: bool) -> dict[str, str]:
    secret = token() if with_token else ""
    users = json.loads(ENV.get("RAY_JOB_HEADERS") or "{}")
    return {"x-ray-authorization": "Bearer " + secret, **users} if secret else dict(users)


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the token to a stranger."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


async def refuse_redirect(*_: Any) -> None:
    raise ConnectionError("redirected")


def send(path: str, body: bytes | None = None, timeout: int = 10) -> Any:
    global sends_token

    def attempt(with_token: bool) -> Any:
        request = urllib.request.Request(URL + path, body, {"Content-Type": "application/json", **headers(with_token)})
        return urllib.request.build_opener(urllib.request.ProxyHandler({}), NoRedirects).open(request, timeout=timeout)

    usual = sends_token
    try:
        return attempt(usual)
    except urllib.error.HTTPError as error:
        if error.code != 401 or not token():
            raise
    try:
        sends_token = not usual
        return attempt(not usual)
    except urllib.error.HTTPError as error:
        if error.code == 401:
            sends_token = usual
        raise


def call(path: str, body: bytes | None = None, timeout: int = 10) -> bytes:
    with send(path, body, timeout) as reply:
        return bytes(reply.read(LONGEST_REPLY))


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


def request_of(words: list[str]) -> dict[str, Any]:
    """Reads the flags of `ray job submit`. That command is not run, since each Ray joins the words in its own way."""
    end = words.index("--")
    request: dict[str, Any] = {"entrypoint": " ".join(map(shlex.quote, words[end + 1 :]))}
    for at in range(0, end, 2):
        field, value = words[at][2:].replace("-json", "").replace("-", "_"), words[at + 1]
        request[field] = value if field == "submission_id" else json.loads(value)
    return request


def post(request: dict[str, Any]) -> None:
    """Ray's client takes seconds to start, so it is used only where it may upload, inline or reject something."""
    environment = request.get("runtime_env", {})
    variables = environment.get("env_vars", {})
    is_text = isinstance(variables, dict) and all(isinstance(value, str) for value in variables.values())
    if is_text and set(environment) <= {"env_vars"}:
        call("/api/jobs/", json.dumps(request).encode(), 60)
        return
    # It must go to this head, with only the token that has just worked. Left to itself, it goes by its own version.
    for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS", "RAY_ENABLE_K8S_TOKEN_AUTH"):
        ENV.pop(name, None)
    ENV["RAY_AUTH_MODE"] = "disabled"
    sdk = importlib.import_module("ray.job_submission")
    sdk.JobSubmissionClient(URL, headers=headers(sends_token)).submit_job(**request)


def submit(request: dict[str, Any]) -> None:
    """The dashboard answers before the head can take a job. Nothing is repeated once Ray has it."""
    if not request["entrypoint"].strip():
        leave(1, "spec.entrypoint is empty, so there is nothing to run.")
    for _ in range(5):
        if not is_new():
            return
        try:
            post(request)
            leave(0, f"Job '{request['submission_id']}' submitted successfully")
        except Exception as error:
            words = error.read(BLOCK).decode(errors="replace") if isinstance(error, urllib.error.HTTPError) else ""
            print(words or error, file=sys.stderr)
            time.sleep(1)
    sys.exit(1 if is_new() else 0)


def log_blocks() -> Iterator[bytes]:
    """From the state API, which streams the file. The Jobs API would load all of it into the head's memory."""
    info = json.loads(call(JOB))
    if not info.get("driver_node_id"):
        return

    def path(name: str) -> str:
        query = {"node_id": info["driver_node_id"], "filename": name, "lines": -1, "timeout": 86400}
        return "/api/v0/logs/file?" + urllib.parse.urlencode(query)

    def marks_blocks() -> bool:
        """An old Ray begins each block with 1, or with 0 for an error. Only it answers 200 for a missing file."""
        try:
            call(path("no-such-file"))
        except urllib.error.HTTPError as error:
            if error.code == 500:
                return False
            raise
        return True

    with send(path(f"job-driver-{info['submission_id']}.log"), timeout=60) as reply:
        block = reply.read(BLOCK + 1)
        is_marked = block[:1] in (b"0", b"1") and marks_blocks()
        while block:
            if is_marked and block[:1] != b"1":
                raise OSError(block[1:].decode(errors="replace"))
            yield block[is_marked:]
            block = reply.read(BLOCK + 1)


class Log:
    """Prints each part of the log once, although Ray sends it from its start on every connection."""

    def __init__(self) -> None:
        self.printed, self.lock = 0, threading.Lock()

    def show(self, offset: int, text: str) -> None:
        with self.lock:
            sys.stdout.write(text[max(0, self.printed - offset) :])
            sys.stdout.flush()
            self.printed = max(self.printed, offset + len(text))

    def fetch(self) -> None:
        # The websocket gives every line break as a line feed, and the two must count alike.
        decoder, offset = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("replace"), True), 0
        for text in map(decoder.decode, log_blocks()):
            self.show(offset, text)
            offset += len(text)

    async def tail(self) -> None:
        aiohttp = importlib.import_module("aiohttp")
        trace = aiohttp.TraceConfig()
        trace.on_request_redirect.append(refuse_redirect)
        async with aiohttp.ClientSession(headers=headers(sends_token), trace_configs=[trace]) as client:
            socket, offset = await client.ws_connect(URL + JOB + "/logs/tail", max_msg_size=0), 0
            async for message in socket:
                self.show(offset, message.data)
                offset += len(message.data)

    def stream(self) -> None:
        """Where a websocket cannot be had, the log is polled instead."""
        while True:
            with contextlib.suppress(Exception):
                importlib.import_module("asyncio").run(self.tail())
            with contextlib.suppress(Exception):
                self.fetch()
            time.sleep(2 + self.printed / 1e6)


def follow(code_for_failure: int) -> None:
    log = Log()
    info = job()
    threading.Thread(target=log.stream, daemon=True).start()
    while info is not None and info["status"] not in ("SUCCEEDED", "FAILED", "STOPPED"):
        time.sleep(0.5)
        info = job()
    if info is None:
        leave(OTHER_HEAD, "Ray no longer has the job; leaving it to the operator.")
    try:
        log.fetch()
    except Exception as error:
        print(f"The end of the log cannot be read: {error}", file=sys.stderr)
    leave(code_for_failure if info["status"] == "FAILED" else 0, f"Job {info['submission_id']} ended: {info['status']}")


signal.signal(signal.SIGTERM, lambda *_: os._exit(143))
sys.stdout = codecs.getwriter("utf-8")(sys.stdout.buffer, "replace")
if sys.argv[1] == "await":
    sys.exit(NOT_SUBMITTED if is_new() else 0)
elif sys.argv[1] == "submit":
    submit(request_of(sys.argv[2:]) if sys.argv[2:] else json.loads(ENV["RAYWARD_REQUEST"]))
else:
    follow(1 if sys.argv[1] == "attend" else 0)
