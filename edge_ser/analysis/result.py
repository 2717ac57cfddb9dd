"""The result of analysing a recording, and its conversions."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from edge_ser.analysis.turn import Turn
from edge_ser.analysis.writers import get_formatter
from edge_ser.audio import AnyPath
from edge_ser.errors import EdgeSerError
from edge_ser.inference.metadata import Scale
from edge_ser.inference.prediction import NO_SPEECH
from edge_ser.support.atomic_write import write_atomically

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

_FIELDS = "start_s", "end_s", "speaker", "label", "confidence", "sound", "level_dbfs"


@dataclass(frozen=True)
class Analysis:
    """The turns of one recording, in the order of their starts."""

    turns: list[Turn]
    duration_s: float
    labels: tuple[str, ...] = field(repr=False)
    attribute_scales: dict[str, Scale] = field(repr=False)
    path: Path | None = None  # The recording's, if it was given by path.

    @property
    def speakers(self) -> list[str]:
        """The speakers' names, in the order of their first turns."""
        return list(dict.fromkeys(turn.speaker for turn in self.turns if turn.speaker))

    @property
    def columns(self) -> list[str]:
        """The keys of `to_rows`. A score whose label is another column's name gets a prefix."""
        names = ["file", *_FIELDS, *self.attribute_scales]
        return names + [f"score_{label}" if label in names else label for label in self.labels]

    @property
    def summary_columns(self) -> list[str]:
        """The keys of `summarize`."""
        return ["speaker", "speaking_s", "turns", *self.attribute_scales]

    def to_records(self) -> list[dict[str, Any]]:
        """Return a dictionary for each turn, with `scores` and `attributes` nested, as for JSON."""
        file = self.path and str(self.path)
        return [
            {"file": file}
            | {name: getattr(turn, name) for name in (*_FIELDS, "scores", "attributes")}
            for turn in self.turns
        ]

    def to_rows(self) -> list[dict[str, Any]]:
        """Return a flat dictionary for each turn. Without speech, its attributes are None."""
        columns, rows = self.columns, []
        for record in self.to_records():
            scores, attributes = record.pop("scores"), record.pop("attributes")
            if record["label"] == NO_SPEECH:
                attributes = dict.fromkeys(attributes)
            values = *record.values(), *attributes.values(), *scores.values()
            rows.append(dict(zip(columns, values, strict=True)))
        return rows

    def to_dataframe(self) -> "pandas.DataFrame":
        """Return a pandas frame with a row for each turn, and the CSV's columns.

        Raises:
            EdgeSerError: pandas is not installed.
        """
        try:
            import pandas
        except ModuleNotFoundError:
            raise EdgeSerError("to_dataframe needs pandas; run: pip install pandas") from None
        return pandas.DataFrame(self.to_rows(), columns=self.columns)

    def summarize(self) -> list[dict[str, Any]]:
        """Return each speaker's `speaking_s`, number of `turns` and mean of each attribute.

        Only turns with speech count. The means are weighted by duration, and time that is in
        several overlapping turns counts once in `speaking_s`.
        """
        rows = []
        for speaker, turns in self.group_speech_by_speaker().items():
            starts_s, ends_s = np.array([(turn.start_s, turn.end_s) for turn in turns]).T
            covered_s = np.maximum.accumulate(np.append(0, ends_s))
            speaking_s = (covered_s[1:] - np.maximum(starts_s, covered_s[:-1])).sum()
            means = (
                float(np.average([t.attributes[name] for t in turns], weights=ends_s - starts_s))
                for name in self.attribute_scales
            )
            values = speaker, round(float(speaking_s), 3), len(turns), *means
            rows.append(dict(zip(self.summary_columns, values, strict=True)))
        return rows

    def group_speech_by_speaker(self) -> dict[str | None, list[Turn]]:
        """Return the turns that have speech, by speaker. The key None holds unattributed ones."""
        groups: dict[str | None, list[Turn]] = {}
        for turn in self.turns:
            if turn.label != NO_SPEECH:
                groups.setdefault(turn.speaker, []).append(turn)
        return groups

    def save(self, path: AnyPath) -> None:
        """Write the turns to a .csv, .jsonl, .rttm, .TextGrid, .eaf or .txt (Audacity) file.

        Raises:
            EdgeSerError: The extension is none of those, or the file can't be written.
        """
        destination = Path(path)
        text = get_formatter(destination)(self, destination)
        try:
            write_atomically(destination, text.encode())
        except OSError as error:
            raise EdgeSerError(f"{destination}: {error.strerror}; check the path") from None

    def plot(self) -> "Figure":
        """Draw a lane per speaker and a graph per attribute. It needs the `plot` extra."""
        from edge_ser.analysis.timeline import draw_timeline

        return draw_timeline(self)
