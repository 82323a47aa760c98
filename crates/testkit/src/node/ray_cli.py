#!/usr/bin/env python3
"""Stands in for `ray job submit`, `ray job status` and `ray job logs`, with the same exit codes."""

import argparse
import json
import os
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

JSON_OPTIONS = {
    "runtime_env": "--runtime-env-json",
    "metadata": "--metadata-json",
    "entrypoint_resources": "--entrypoint-resources",
}
NUMBER_OPTIONS = {"entrypoint_num_cpus": "--entrypoint-num-cpus", "entrypoint_num_gpus": "--entrypoint-num-gpus"}


def call(address: str, path: str, body: object = None) -> Any:
    headers = {"Content-Type": "application/json", "User-Agent": "python-requests"}
    token = os.environ.get("RAY_AUTH_TOKEN", "")
    if not token and os.path.exists(path_of_token := os.environ.get("RAY_AUTH_TOKEN_PATH", "")):
        with open(path_of_token) as file:
            token = file.read()
    if token and os.environ.get("RAY_AUTH_MODE") != "disabled":
        headers["Authorization"] = "Bearer " + token
    data = None if body is None else json.dumps(body).encode()
    try:
        with urllib.request.urlopen(urllib.request.Request(address + path, data, headers)) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        sys.exit(f"RuntimeError: Request failed with status code {error.code}: {error.read().decode()}")
    except OSError:
        sys.exit(f"ConnectionError: Failed to connect to Ray at address: {address}.")


def job_path(job_id: str) -> str:
    return "/api/jobs/" + urllib.parse.quote(job_id)


def print_logs(address: str, job_id: str, follow: bool) -> str:
    """Returns the job's last status."""
    printed = 0
    while True:
        status: str = call(address, job_path(job_id))["status"]
        logs = call(address, job_path(job_id) + "/logs")["logs"]
        print(logs[printed:], end="", flush=True)
        printed = len(logs)
        if not follow or status in ("SUCCEEDED", "FAILED", "STOPPED"):
            return status
        time.sleep(0.3)


def submit(args: argparse.Namespace) -> None:
    body = {field: getattr(args, field) for field in [*JSON_OPTIONS, *NUMBER_OPTIONS, "submission_id"]}
    body["entrypoint"] = subprocess.list2cmdline(args.entrypoint)
    job_id = call(args.address, "/api/jobs/", body)["submission_id"]
    print(f"Job '{job_id}' submitted successfully", flush=True)
    if not args.no_wait and print_logs(args.address, job_id, follow=True) == "FAILED":
        sys.exit(1)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ray")
    job = parser.add_subparsers(required=True).add_parser("job")
    commands = job.add_subparsers(dest="command", required=True)
    submit_command, status_command, logs_command = map(commands.add_parser, ["submit", "status", "logs"])
    for command in (submit_command, status_command, logs_command):
        command.add_argument("--address", required=True)
    for field, option in JSON_OPTIONS.items():
        submit_command.add_argument(option, dest=field, type=json.loads)
    for field, option in NUMBER_OPTIONS.items():
        submit_command.add_argument(option, dest=field, type=float)
    submit_command.add_argument("--submission-id")
    submit_command.add_argument("--no-wait", action="store_true")
    submit_command.add_argument("entrypoint", nargs="+")
    status_command.add_argument("job_id")
    logs_command.add_argument("job_id")
    logs_command.add_argument("-f", "--follow", action="store_true")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    call(args.address, "/api/version")
    if args.command == "submit":
        submit(args)
    elif args.command == "status":
        print(f"Status for job '{args.job_id}': {call(args.address, job_path(args.job_id))['status']}")
    else:
        print_logs(args.address, args.job_id, args.follow)


if __name__ == "__main__":
    main()
