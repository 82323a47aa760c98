# Does what the kubelet would for an `httpGet` hook: it checks no certificate, and takes any status.
import http.client
import json
import os
import ssl
import sys

hook = json.loads(sys.argv[1])
host, port = hook.get("host") or os.environ["RAYWARD_POD_IP"], hook["port"]
path = hook.get("path") or ""
headers = {"User-Agent": "kube-lifecycle", "Accept": "*/*"}
headers.update((header["name"], header["value"]) for header in hook.get("httpHeaders") or [])


def get(connection: http.client.HTTPConnection) -> None:
    connection.request("GET", path if path.startswith("/") else "/" + path, headers=headers)
    connection.getresponse()


if hook.get("scheme") == "HTTPS":
    try:
        get(http.client.HTTPSConnection(host, port, context=ssl._create_unverified_context()))
        sys.exit()
    except ssl.SSLError:
        # The kubelet also tries again without TLS, and without credentials.
        headers = {name: value for name, value in headers.items() if name.lower() != "authorization"}
get(http.client.HTTPConnection(host, port))
