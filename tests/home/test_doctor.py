import contextlib
import subprocess
import sys

from .harness import find_free_port
from .samples import parse_json_lines
from .senders import PcmSender


def parse_results(process):
    return {row["check"]: f"{row['verdict']}: {row['detail']}" for row in parse_json_lines(process)}


def test_doctor_passes_with_and_without_listener(service_factory, broker, cli):
    service = service_factory(mqtt=broker.settings)
    without_listener = parse_results(cli("doctor", "--json", *service.options))
    assert not service.data.exists()
    service.start().wait_until_listening()
    for results in without_listener, parse_results(cli("doctor", "--json", *service.options)):
        assert {check for check, text in results.items() if not text.startswith("ok")} <= {"clock"}
        assert "'vmic' at -6" in results["microphone"]
    assert service.get_status()["mqtt"]["connected"]


def test_doctor_faults_have_remedies(service_factory, microphone, cli):
    mqtt = {"host": "127.0.0.1", "port": find_free_port()}
    service = service_factory(model="gone.tflite", web={"host": "0.0.0.0"}, mqtt=mqtt)
    service.data.mkdir()
    (service.data / "history.sqlite3").write_text("rubbish" * 100)
    microphone.unplug()
    microphone.plug_in()
    results = parse_results(cli("doctor", "--json", *service.options, status=1))
    for check, remedy in {
        "model": "check the path",
        "microphone": "mute switch",
        "storage": "--restore",
        "page": "edge-ser password",
        "broker": "mqtt.host",
    }.items():
        assert results[check].startswith("FAIL")
        assert remedy in results[check]


def test_doctor_broken_interpreter_and_muted_microphone(cli):
    cli("listen", "--mute")
    script = (
        "import sys; sys.modules['edge_ser.inference.interpreter'] = None; import edge_ser.__main__"
    )
    command = sys.executable, "-c", script, "doctor", "--json"
    results = parse_results(subprocess.run(command, capture_output=True, text=True))
    assert "install edge-ser again" in results["interpreter"]
    assert "--unmute" in results["microphone"]
    assert results["storage"].startswith("ok")


def test_doctor_missing_settings_file(cli, tmp_path):
    assert "nowhere.yaml" in cli("doctor", "--settings", tmp_path / "nowhere.yaml", status=1).stdout


def test_doctor_checks_each_room(cli, tmp_path):
    with contextlib.closing(PcmSender("esphome")) as sender:
        (path := tmp_path / "settings.yaml").write_text(f"""
            rooms:
              - {{name: Hall, url: '{sender.url}'}}
              - {{name: Attic, url: 'rtsp://ann:s3cret@127.0.0.1:{find_free_port()}/'}}
        """)
        path.chmod(0o644)
        process = cli("doctor", "--json", "--settings", path, status=1)
    hall, attic = (row for row in parse_json_lines(process) if row["check"] == "microphone")
    assert (hall["verdict"], attic["verdict"]) == ("ok", "FAIL")
    assert attic["detail"].startswith("Attic: 'rtsp://127.0.0.1:")
    assert "chmod o-r" in parse_results(process)["settings"]
    assert "s3cret" not in process.stdout + process.stderr
