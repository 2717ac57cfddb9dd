import queue
import ssl
import subprocess

import pytest

from edge_ser.home.mqtt.broker import create_client
from edge_ser.home.settings import MqttSettings
from skips import require_programs
from tests.home.harness import TIMEOUT_S


@pytest.mark.parametrize(("name", "expected"), [("localhost", "ready"), ("other", "not trusted")])
def test_create_client_private_certificate_authority(
    broker_factory, tmp_path, monkeypatch, name, expected
):
    def create_strict_context(**options):
        context = default_context(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    require_programs("openssl")
    default_context = ssl.create_default_context
    monkeypatch.setattr(ssl, "create_default_context", create_strict_context)
    new_key = "req -new -newkey ed25519 -nodes"
    for command in (
        f"{new_key} -x509 -extensions v3_ca -subj /CN=authority -keyout ca.key -out ca.crt",
        f"{new_key} -subj /CN={name} -keyout server.key -out server.csr",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True)
    files = f"certfile {tmp_path}/server.crt", f"keyfile {tmp_path}/server.key"
    broker, outcomes = broker_factory([*files, "allow_anonymous true"]), queue.SimpleQueue()
    settings = MqttSettings("localhost", broker.port, tls=True, ca_file=str(tmp_path / "ca.crt"))
    client = create_client(settings, "test", lambda: outcomes.put("ready"), outcomes.put)
    client.loop_start()
    outcome = outcomes.get(timeout=TIMEOUT_S)
    client.disconnect()
    assert expected in outcome
