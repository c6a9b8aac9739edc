"""More uploads at once than the server may have open files for."""

import hashlib
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

from live import Server, wait_for

N_QUESTIONS = 6000
ID_LENGTH = 97
IDS = [str(number).rjust(ID_LENGTH, "q") for number in range(N_QUESTIONS)]
FILE = "id,x\n" + "".join(f"{question},1\n" for question in IDS)  # 600 kB
UPLOADS_EACH = 50  # Within one entrant's limit for a minute.


def prepare_uploads(server, n_uploads):
    names = [f"model {number}" for number in range(n_uploads // UPLOADS_EACH)]
    tokens = server.contest("rush", names, daily_quota=UPLOADS_EACH)
    server.open_round("rush", "r1", "\n".join(["id", *IDS]))
    requests = [
        server.http.build_request(
            "POST",
            "/api/contests/rush/rounds/r1/submissions",
            files={"file": ("mine.csv", FILE)},
            headers={"Authorization": f"Bearer {token}"},
        )
        for token in tokens
    ]
    for request in requests:
        request.read()
    return requests * UPLOADS_EACH


def send_together(server, requests, before_last_byte):
    """The count of each answer. Every client keeps its connection afterwards, as a browser does."""

    def send(connection, request):
        try:
            body = memoryview(request.content)
            connection.request("POST", request.url.path, body[:-1], dict(request.headers))
        except OSError as error:
            return type(error).__name__
        finally:
            before_last_byte()
        try:
            connection.send(body[-1:])
            return connection.getresponse().status
        except OSError as error:
            return type(error).__name__

    with ExitStack() as stack, ThreadPoolExecutor(len(requests)) as pool:
        connections = [HTTPConnection("127.0.0.1", server.port, timeout=100) for _ in requests]
        for connection in connections:
            stack.enter_context(closing(connection))
        return Counter(pool.map(send, connections, requests))


def test_600_uploads_are_under_way_at_once_with_1024_open_files(tmp_path):
    with Server(tmp_path, open_files=1024) as server:
        requests = prepare_uploads(server, 600)
        pages = []
        all_sent = threading.Barrier(600, lambda: pages.append(server.http.get("/").status_code))
        assert send_together(server, requests, all_sent.wait) == {201: 600}
        assert pages == [200]
        assert len(server.ask("GET", "/rush/rounds/r1/submissions").json()) == 600
        wait_for(lambda: not any((server.data / "incoming").iterdir()))


def test_those_that_there_is_no_room_for_wait_their_turn(tmp_path):
    with Server(tmp_path, open_files=200) as server:
        requests = prepare_uploads(server, 250)
        assert send_together(server, requests, lambda: None) == {201: 250}


def test_a_low_limit_is_raised_where_that_is_allowed():
    code = "from parimutuel.server.runtime.connections import make_room; print(make_room())"
    command = ["sh", "-c", 'ulimit -S -n 256 && exec "$@"', "sh", sys.executable, "-c", code]
    assert subprocess.run(command, capture_output=True, check=True).stdout == b"900\n"


def test_an_upload_that_is_cut_off_leaves_no_file(tmp_path):
    def send_half():
        connection = HTTPConnection("127.0.0.1", server.port)
        connection.request("POST", "/api/contests", FILE, {"Content-Length": 2 * len(FILE)})
        wait_for(lambda: any(incoming.iterdir()))
        return closing(connection)

    with Server(tmp_path) as server:
        incoming = server.data / "incoming"
        with send_half():
            pass
        wait_for(lambda: not any(incoming.iterdir()), seconds=10)
        with send_half():
            server.kill()
        server.start()
        assert not any(incoming.iterdir())


def test_a_large_upload_of_no_stated_length_is_read_whole(tmp_path):
    with Server(tmp_path) as server:
        request = prepare_uploads(server, UPLOADS_EACH)[0]
        del request.headers["Content-Length"]
        in_chunks = iter([request.content[:1000], request.content[1000:]])
        told = server.http.post(request.url, content=in_chunks, headers=request.headers).json()
        assert told["sha256"] == hashlib.sha256(FILE.encode()).hexdigest()
