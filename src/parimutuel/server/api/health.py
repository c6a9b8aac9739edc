"""`GET /health`."""

import threading

from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse

from parimutuel.server.worker import heartbeats

filling_demo = threading.Event()


def health(request: HttpRequest) -> JsonResponse:
    try:
        status = "ready" if heartbeats.has_worker() else "no worker"
    except DatabaseError:
        status = "no database"
    if filling_demo.is_set():
        status = "filling the demo"
    return JsonResponse({"status": status}, status=200 if status == "ready" else 503)
