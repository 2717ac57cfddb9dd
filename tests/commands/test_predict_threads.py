"""`predict` uses the cores by threads or by processes, and never by both."""

import pytest

from edge_ser import Recognizer
from edge_ser.audio import EXAMPLE
from edge_ser.commands import predict
from edge_ser.commands.cli import main
from edge_ser.inference.interpreter import count_usable_threads


@pytest.mark.parametrize(
    ("files", "options", "threads"),
    [
        (1, [], count_usable_threads()),
        (1, ["--jobs", "1"], 1),
        (2, [], count_usable_threads()),
        (2, ["--jobs", "2"], 1),
        (50, [], 1),
    ],
)
def test_predict_thread_count(monkeypatch, capsys, files, options, threads):
    recognizers = []

    def record_recognizer(*arguments, **settings):
        recognizers.append(Recognizer(*arguments, **settings))
        return recognizers[-1]

    monkeypatch.setattr(predict, "Recognizer", record_recognizer)
    assert main(["predict", "--json", "--model", "edge", *options, *[str(EXAMPLE)] * files]) == 0
    assert len(capsys.readouterr().out.splitlines()) == files
    assert [recognizer.model.threads for recognizer in recognizers] == [threads]
