"""Stands in for `ray.job_submission`. As in Ray 2.61, it wants a token unless it is told that there is none."""

import json
import os
import urllib.request
from pathlib import Path
from typing import Any


class JobSubmissionClient:
    def __init__(self, address: str, headers: dict[str, str]) -> None:
        print("Ray's client has started", flush=True)
        self.address = os.environ.get("RAY_ADDRESS", address)
        self.headers = {"Content-Type": "application/json", "User-Agent": "python-requests", **headers}
        if os.environ.get("RAY_AUTH_MODE") != "disabled":
            token = os.environ.get("RAY_AUTH_TOKEN") or Path(os.environ["RAY_AUTH_TOKEN_PATH"]).read_text()
            self.headers["Authorization"] = "Bearer " + token

    def submit_job(self, **request: Any) -> None:
        environment = request["runtime_env"]
        for key in ("pip", "uv"):
            if isinstance(environment.get(key), str):
                environment[key] = {"packages": Path(environment[key]).read_text().strip().split("\n")}
        urllib.request.urlopen(
            urllib.request.Request(self.address + "/api/jobs/", json.dumps(request).encode(), self.headers)
        )
