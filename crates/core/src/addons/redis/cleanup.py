"""Deletes a Ray cluster's keys from Redis, in the head's image and environment."""

import os
import sys
from typing import Any
from urllib.parse import urlparse

from ray._private.gcs_utils import cleanup_redis_storage

address = os.environ["RAY_REDIS_ADDRESS"].split(",")[0]
url = urlparse(address if "://" in address else f"redis://{address}")
namespace = os.environ["RAY_external_storage_namespace"]  # noqa: SIM112
login: dict[str, Any] = {"password": os.environ.get("REDIS_PASSWORD", url.password or "")}
# Older releases of Ray take no user name.
if username := os.environ.get("REDIS_USERNAME"):
    login["username"] = username

if not cleanup_redis_storage(
    host=url.hostname, port=url.port or 6379, use_ssl=url.scheme == "rediss", storage_namespace=namespace, **login
):
    sys.exit(f"Could not delete the keys of {namespace} from Redis.")
print(f"Deleted the keys of {namespace} from Redis.")
