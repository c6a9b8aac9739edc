"""`GET /health`."""

import threading
from typing import Any

from django.db import DatabaseError
from django.http import JsonResponse

from parimutuel.server.worker import heartbeats

filling_demo = threading.Event()


def health(request: Any) -> Any:
    try:
        status = "ready" if heartbeats.has_worker() else "no worker"
    except DatabaseError:
        status = "no database"
    status = "filling the demo" if filling_demo.is_set() else status
    return JsonResponse({"status": status}, status=200 if status == "ready" else 503)
