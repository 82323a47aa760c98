"""Prints RAYWARD_REQUEST with what was meant for the submitter's shell put into effect. The rest stays as written."""

# ruff: noqa: E402
from __future__ import annotations

import sys

# A file such as json.py in the working directory must not stand in for Python's own.
sys.path[:] = filter(None, sys.path)

import json
import os
import re
import shlex
import subprocess
from typing import Any

ENV = os.environ
# A `*` stands for the variables that the operator cannot see: those from `envFrom`, or from an image of the user's.
LISTED = ENV["RAYWARD_VARIABLES"].split()
# Every container has its own.
AMBIENT = re.compile(r"PATH|HOME|HOSTNAME|USER|PWD|TMPDIR|PYTHONPATH|LD_LIBRARY_PATH|RAY_AUTH_\w+|RAYWARD_\w+")
DEFINED = {name for name in ENV if name in LISTED or ("*" in LISTED and not AMBIENT.fullmatch(name))}

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
FOR_KUBELET = r"\$\$|\$\((?P<kubelets>[\w.-]+)\)"
REFERENCE = rf"\$\$|[$](?P<bare>{NAME})|\$\{{(?P<braced>{NAME})(?P<modifier>[^{{}}]*)\}}"
LITERAL = r"'[^']*'|(?<!\S)#[^\n]*"
DOUBLE_QUOTED = r'"(?:\\.|[^"\\])*"'
ESCAPED_DOLLAR = (
    rf"(?P<twice>\\\\\\\$)|\\[$](?P<escaped>{NAME}|\{{{NAME}\}})|\\\$\\\((?P<command>.*?)\\\)|(?P<opening>\\\$[({{])"
)
ESCAPED_OPERATOR = (
    r"""(?P<operator>(?<!\S)(?:'&&'|"&&"|'\|\|'|"\|\|")(?!\S)|\\>\\&|(?<!\S)(?:\\[&|;<>])+|(?:\\[&|;<>])+(?!\S))"""
)
HERE_DOCUMENT = (
    r"""(?P<head><<-?[ \t]*(?P<raw>['"\\]?)(?P<tag>\w+)[^\n]*\n)(?P<body>(?:.*?\n)??\t*(?P=tag)(?![^\n]))"""
)
QUOTES = f"{ESCAPED_OPERATOR}|{LITERAL}|(?P<quoted>{DOUBLE_QUOTED})|"
# KubeRay's submitter read these with bash. Ray's /bin/sh would fail on them, or give `a &> b` a's exit code as 0.
ONLY_BASH = (
    r"&>|\|&|<<<|[<>]\(|\[\[\s|\{(?=[^{}\s]*\})[^{}\s]*(,|\.\.)|\$\{?(RANDOM|SECONDS|UID|HOSTNAME)\b|pipefail"
    r"|\$\{\w+(:[^-=?+]|[/^,])|(^|[;&|\n])\s*source\s"
)


def before(match: re.Match[str]) -> str:
    """Only the end of it, or a long entrypoint would take minutes."""
    return match.string[max(0, match.start() - 128) : match.start()]


def in_text(text: str, names: set[str]) -> str:
    def replace(match: re.Match[str]) -> str:
        name = match["kubelets"] or match["bare"] or match["braced"]
        if name not in names:
            return match[0]
        if match["modifier"]:
            return subprocess.check_output(["/bin/bash", "-c", f'printf %s "{match[0]}"'], text=True)
        return ENV[name]

    return re.sub(f"{FOR_KUBELET}|{REFERENCE}", replace, text)


def in_json(value: Any, names: set[str]) -> Any:
    if isinstance(value, dict):
        return {in_text(key, names): in_json(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [in_json(item, names) for item in value]
    return in_text(value, names) if isinstance(value, str) else value


def in_entrypoint(text: str) -> str:
    text = re.sub(FOR_KUBELET, lambda match: ENV[match[1]] if match[1] in DEFINED else match[0], text)
    # A chain never reached Ray through the submitter's shell, so its escapes were not written for that shell.
    unquoted = re.sub(rf"{LITERAL}|{DOUBLE_QUOTED}|\\.|>&|&>", "", text, flags=re.S)
    unescapes = not re.search(r"[&|;\n]", unquoted.strip().rstrip(";"))
    assignments: dict[str, str] = {}

    def reference(match: re.Match[str], name: str) -> str:
        follows_variable = re.search(r"\$\w*$", before(match))
        if not match["modifier"] and not follows_variable and re.fullmatch(r"[\w@%+=:,./-]+", ENV[name]):
            return ENV[name]
        # Ray's shell gets any other value as a variable, so that it stays text wherever it stands.
        assignments[name] = f"RAYWARD_{name}={shlex.quote(ENV[name])}; "
        return f"${{RAYWARD_{name}{scan(match['modifier'] or '', False, '')}}}"

    def scan(part: str, unescapes: bool, outside_quotes: str) -> str:
        def replace(match: re.Match[str]) -> str:
            found, word = match.groupdict(), match[0]
            if found.get("body"):
                body = found["body"] if found["raw"] else scan(found["body"], False, "")
                return scan(found["head"], False, QUOTES) + body
            name = found["bare"] or found["braced"]
            if name in DEFINED:
                return reference(match, name)
            if found["modifier"]:
                return "${" + name + scan(found["modifier"], False, "") + "}"
            if found.get("quoted"):
                # The script of an inner shell needs its escapes.
                is_script = re.search(r"\b(ba|da|z)?sh\s+-\w*c\s+$", before(match))
                return scan(word, unescapes and not is_script, "")
            if not unescapes or (word == "\\;" and "-exec" in part):
                return word
            if found["escaped"]:
                # Ray's shell expands it. If Ray has no such variable, the dollar sign was meant as text.
                return "${" + found["escaped"].strip("{}") + "-" + word.replace("}", "\\}") + "}"
            if found["command"]:
                return "$" + f"({found['command']})"
            if found["twice"] or found["opening"]:
                return word[-2:]
            return re.sub(r"""[\\'"]""", "", word) if found.get("operator") else word

        return re.sub(rf"{outside_quotes}{ESCAPED_DOLLAR}|\\.|{REFERENCE}", replace, part, flags=re.S)

    text = scan(text, unescapes, f"{HERE_DOCUMENT}|{QUOTES}")
    needs_bash = re.search(ONLY_BASH, re.sub(rf"({DOUBLE_QUOTED})|{LITERAL}", r"\1", text, flags=re.S))
    text = "".join(assignments.values()) + text
    return f"exec /bin/bash -c {shlex.quote(text)}" if needs_bash else text


request = json.loads(ENV["RAYWARD_REQUEST"])
request["entrypoint"] = in_entrypoint(request["entrypoint"])
for field in {"metadata", "entrypoint_resources"} & set(request):
    request[field] = in_json(request[field], DEFINED)
for key, value in request.get("runtime_env", {}).items():
    # These name the submitter's own files, where all its variables count.
    is_path = key == "py_modules" or (key in ("working_dir", "pip", "uv", "conda") and isinstance(value, str))
    request["runtime_env"][key] = in_json(value, set(ENV) if is_path else DEFINED)
sys.stdout.buffer.write(os.fsencode(json.dumps(request, ensure_ascii=False, separators=(",", ":"))))
