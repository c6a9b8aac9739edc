"""The server behind nginx with TLS, configured as the manual says."""

import re
import socket
import ssl
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from live import Server, wait_for

pytestmark = pytest.mark.xdist_group("nginx")
MANUAL = (Path(__file__).parents[2] / "docs/operation.md").read_text()


def free_ports(n):
    with ExitStack() as stack:
        taken = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(n)]
        return [it.getsockname()[1] for it in taken]


def nginx_configuration(folder, ports):
    site = re.search(r"```nginx\n(.*?)```", MANUAL, re.DOTALL)[1]
    for theirs, ours in {
        "listen 443": f"listen 127.0.0.1:{ports[0]}",
        "listen 80": f"listen 127.0.0.1:{ports[1]}",
        "127.0.0.1:8000;": f"127.0.0.1:{ports[2]};",
        "/etc/ssl/market": str(folder),
        "/var/log/nginx/market.log": f"{folder}/access",
    }.items():
        assert theirs in site
        site = site.replace(theirs, ours)
    buffers = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{it}_temp_path {folder}/{it};" for it in buffers)
    alone = f"daemon off; master_process off; pid {folder}/pid; events {{}}"
    return f"{alone} http {{ access_log off; {paths}\n{site} }}"


class Proxied:
    def __init__(self, folder, stack):
        self.folder, ports = folder, free_ports(3)
        self.address, self.plain = f"https://127.0.0.1:{ports[0]}", f"http://127.0.0.1:{ports[1]}"
        certify = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
            "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
        )
        subprocess.run(certify.split(), cwd=folder, check=True)
        (folder / "nginx.conf").write_text(nginx_configuration(folder, ports))
        nginx = subprocess.Popen(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"])
        stack.enter_context(nginx)
        stack.callback(nginx.terminate)
        options = "--port", str(ports[2]), "--url", self.address
        self.server = stack.enter_context(Server(folder, *options))
        self.server.http = self.client()
        wait_for(lambda: self.server.http.get("/health").status_code == 200)

    def client(self, source="127.0.0.1"):
        trust = ssl.create_default_context(cafile=self.folder / "certificate.pem")
        transport = httpx.HTTPTransport(verify=trust, local_address=source)
        return httpx.Client(base_url=self.address, transport=transport, trust_env=False, timeout=60)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ExitStack() as stack:
        yield Proxied(tmp_path_factory.mktemp("nginx"), stack)


def send_form(client, path, headers=(), **fields):
    page = client.get(path, follow_redirects=True)
    fields["csrfmiddlewaretoken"] = client.cookies["csrftoken"]
    origin = {"Origin": str(client.base_url).rstrip("/")}
    return client.post(page.url, data=fields, headers=origin | dict(headers))


def test_links_cookies_and_logs(site):
    client, link = site.client(), site.server.printed(r"https://\S+/welcome/\S+")[0]
    passwords = dict.fromkeys(["new_password1", "new_password2"], "a long enough password")
    assert send_form(client, link, username="first", **passwords).status_code == 302
    secure = {it.name for it in client.cookies.jar if it.secure}
    assert secure >= {"csrftoken", "sessionid"}
    site.server.contest("links", "")
    page = send_form(client, "/contests/links/manage/people/", do="invite")
    assert "max-age" in page.headers["Strict-Transport-Security"]
    invitation = re.search(rf"{site.address}/join/([\w-]+)/", page.text)
    assert site.client().get(invitation[0]).status_code == 200
    client.get("/health")
    logged = (site.folder / "access").read_text()
    assert "/contests/links/manage/people/" in logged
    assert not any(it in logged for it in (invitation[1], link.split("/")[-2]))


def test_plain_http_is_sent_to_https(site):
    answer = site.client().get(f"{site.plain}/sign-in/?next=/new/")
    assert answer.headers["Location"] == f"{site.address}/sign-in/?next=/new/"


def test_limits_follow_the_clients_own_address(site):
    def sign_in(client, claimed):
        headers = {"X-Forwarded-For": f"192.0.2.{claimed}"}
        return send_form(client, "/sign-in/", headers, username="someone").status_code

    client = site.client()
    assert [sign_in(client, n) for n in range(11)] == [200] * 10 + [429]
    assert sign_in(site.client("127.0.0.2"), 0) == 200


def test_an_upload_past_nginxs_usual_limit(site):
    (token,) = site.server.contest("large", "a")
    ids = [f"{n:0100}" for n in range(20_000)]
    site.server.open_round("large", "r1", "\n".join(["id", *ids]))
    file = "id,x\n" + "".join(f"{it},1\n" for it in ids)
    told = site.server.ask("POST", "/large/rounds/r1/submissions", token, file).json()
    assert told["answered"] == len(ids)
