import csv

from edge_ser.audio import EXAMPLE


def test_predict_csv_column_order(cli, recognizer):
    header, row = csv.reader(cli("predict", EXAMPLE, "--segments", "--csv").stdout.splitlines())
    first = ["file", "label", "confidence", "start_s", "end_s"]
    last = ["speaker", "sound", "level_dbfs"]
    assert header == [*first, *recognizer.labels, *recognizer.attributes, *last]
    assert len(row) == len(header)


def test_predict_table_omits_empty_columns(cli, recognizer):
    header, row = map(str.split, cli("predict", EXAMPLE).stdout.splitlines())
    assert header == ["file", "label", "confidence", *recognizer.attributes]
    assert "-" not in row
