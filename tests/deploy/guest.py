"""Querying the installer and the listener through the shell of an emulated computer."""

from .cards import check_output

LOG = "/boot/firmware/edge-ser/install.log"
ADDRESS = "http://127.0.0.1:8737"


def wait_until(shell, condition, max_attempts=150):
    script = f"for _ in $(seq {max_attempts}); do {condition} && exit; sleep 3; done"
    diagnostics = f"cat {LOG}; journalctl -n 40 -u edge-ser -u edge-ser-install; exit 1"
    result = shell.run(f"{script}; {diagnostics}", timeout_s=1800)
    assert result.returncode == 0, result.stdout


def wait_for_installer(shell):
    """Wait until it has succeeded or given up, and return its log."""
    wait_until(shell, f"grep -qsE 'Installed[.]|FAILED' {LOG}")
    wait_until(shell, "! systemctl --quiet is-enabled edge-ser-install")
    return check_output(shell, f"cat {LOG}")


def get_service_property(shell, name):
    return check_output(shell, f"systemctl show --value --property {name} edge-ser").strip()


def build_curl_command(password):
    """Return a command that fetches the path appended to it."""
    return f"curl --silent --fail --user :{password} {ADDRESS}"
