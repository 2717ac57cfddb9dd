import io
from dataclasses import replace

import pytest
from matplotlib.image import imread


def test_summarize_weights_by_duration(analysis):
    zoe, bob = analysis.summarize()
    assert (zoe["speaking_s"], zoe["turns"], zoe["arousal"]) == (4, 2, 0.5)
    assert bob == {"speaker": "=Bob", "speaking_s": 2.75, "turns": 1, "arousal": 0.5}


def test_summarize_counts_overlap_once(analysis):
    windows = replace(analysis, turns=[replace(turn, speaker="a") for turn in analysis.turns])
    assert windows.summarize()[0]["speaking_s"] == 6.5


def test_to_dataframe_without_turns(analysis):
    frame = replace(analysis, turns=[]).to_dataframe()
    assert (len(frame), list(frame.columns)) == (0, list(analysis.to_dataframe().columns))


def test_to_rows_label_named_like_a_column(analysis):
    row = replace(analysis, labels=("speaker", "angry")).to_rows()[1]
    assert (row["speaker"], row["score_speaker"]) == ("=Bob", 0.25)


@pytest.mark.parametrize("factor", [1, 720])
def test_plot_draws_angry_turns_in_their_lane(analysis, factor):
    turns = [replace(t, start_s=factor * t.start_s, end_s=factor * t.end_s) for t in analysis.turns]
    figure = replace(analysis, turns=turns, duration_s=10 * factor).plot()
    figure.savefig(image := io.BytesIO())
    image.seek(0)
    pixels, lanes = imread(image), figure.axes[0]
    assert [label.get_text() for label in lanes.get_yticklabels()] == analysis.speakers
    x, y = lanes.transData.transform([(3 * factor, 0), (3 * factor, -1)]).astype(int).T
    assert (255 * pixels[-y, x, :3]).round().tolist() == [[255, 255, 255], [0xD5, 0x5E, 0]]


def test_plot_without_turns(analysis):
    assert replace(analysis, turns=[]).plot().axes[0].get_yticklabels() == []
