from datetime import date

from edge_ser.home.history.store import open_history
from edge_ser.home.insights.report import Report
from tests.home.samples import store_events


def test_report_baseline_shares_cover_earlier_labels(data_directory):
    for day in range(4, 11):
        store_events(
            data_directory, f"2027-01-{day:02}T10:00", (0, "neutral", 90), (1000, "angry", 10)
        )
    store_events(
        data_directory, "2027-01-12T10:00", (0, "angry"), (5, "bored"), labels=("angry", "bored")
    )
    with open_history(data_directory) as history:
        first, second = (
            Report.build(date(2027, 1, day), "week", history, ["neutral", "angry"]).to_row()
            for day in (10, 11)
        )
    assert set(first["usual"].values()) == {None}
    assert second["usual"] == {"neutral": 0.9, "angry": 0.1, "uncertain": 0, "bored": 0}
    assert second["shares"] == {"neutral": 0, "angry": 0.5, "uncertain": 0, "bored": 0.5}
    assert [part["events"] for part in second["parts"]] == [0, 2, 0, 0, 0, 0, 0]
