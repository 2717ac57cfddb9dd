"""The page's plots. Each function returns None if its results are missing."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edge_ser.evaluation import plots
from edge_ser_train.studies.noise import published
from edge_ser_train.studies.noise.results import (
    CLEAN,
    Metrics,
    ResultRow,
    Results,
    select_shared_folds,
)

FINAL_VARIANTS = ("paper", "edge")
_PUBLISHED: dict[str, Any] = {"color": "black", "linestyle": "", "marker": "x", "zorder": 3}


def plot_f1_against_snr(results: Results) -> Figure | None:
    def draw(axes: Axes, corpus: str, rows: list[ResultRow]) -> None:
        for row in rows:
            _draw_curve(axes, row.f1_by_snr, _format_label(row))
        if corpus in published.F1:
            axes.plot([CLEAN], published.F1[corpus][:1], label="published", **_PUBLISHED)
        axes.set(xlabel="SNR (dB)")

    return _plot_by_corpus(results, draw)


def plot_f1_by_noise(results: Results) -> Figure | None:
    def draw(axes: Axes, corpus: str, rows: list[ResultRow]) -> None:
        names = _draw_bars(axes, {_format_label(row): row.f1_by_noise for row in rows})
        _draw_published(axes, names, published.F1_BY_NOISE.get(corpus, {}))

    return _plot_by_corpus(results, draw)


def plot_f1_by_emotion(results: Results) -> Figure | None:
    def draw(axes: Axes, _: str, rows: list[ResultRow]) -> None:
        _draw_bars(axes, {_format_label(row): row.f1_by_emotion for row in rows})

    return _plot_by_corpus(results, draw)


def plot_ladder(results: Results) -> Figure | None:
    rows = [row for name in published.LADDER if (row := results.find_row(name))]
    if len(rows) < 2 or not (f1 := select_shared_folds(rows, "noisy_f1")).size:
        return None
    figure = plots.create_figure(8, 4.5)
    axes = figure.subplots()
    means = {row.variant: folds.mean() for row, folds in zip(rows, f1, strict=True)}
    names = _draw_bars(axes, {f"ours, mean of {f1.shape[1]} folds (dots)": means})
    axes.plot(f1, ".", color="darkorange")
    _draw_published(axes, names, {name: x for name, x in published.LADDER.items() if x is not None})
    _label_axes(axes, "emodb, random folds", "F1 in noise (%)")
    return figure


def plot_white_noise(results: Results) -> Figure | None:
    candidates = map(results.find_row, ("comb2+noise+attention", *FINAL_VARIANTS))
    if not (rows := [row for row in candidates if row and row.white_accuracy_by_snr]):
        return None
    figure = plots.create_figure(7, 4.5)
    axes = figure.subplots()
    for row in rows:
        _draw_curve(axes, row.white_accuracy_by_snr, _format_label(row))
    for (label, accuracies), marker in zip(published.WHITE_ACCURACY.items(), "x^", strict=True):
        levels = [level for level in accuracies if level in rows[0].white_accuracy_by_snr]
        style: dict[str, Any] = _PUBLISHED | {"marker": marker}
        axes.plot(levels, [accuracies[level] for level in levels], label=label, **style)
    axes.set(xlabel="SNR of white noise (dB)")
    _label_axes(axes, "emodb", "accuracy (%)")
    return figure


def plot_attention_maps(results: Results) -> Figure | None:
    rows = [row for row in results.rows if row.attention_maps_npz]
    rows = [r for r in rows if (r.corpus, r.protocol) == (rows[0].corpus, rows[0].protocol)]
    if not rows:
        return None
    figure = plots.create_figure(11, 2.2 * (1 + len(rows)))
    columns = figure.subplots(1 + len(rows), 2).T
    maps = [np.load(io.BytesIO(row.attention_maps_npz or b"")) for row in rows]
    for column, name in zip(columns, ("silence", "patches"), strict=True):
        images = {f"input with {name}": maps[0][name] / 255}
        for row, arrays in zip(rows, maps, strict=True):
            images[f"attention of {row.variant}"] = arrays[f"{name}_attention"]
        for axes, (title, image) in zip(column, images.items(), strict=True):
            figure.colorbar(axes.imshow(image.T.astype(float), origin="lower", aspect="auto"))
            axes.set(title=title, xticks=[], yticks=[], xlabel="time", ylabel="frequency")
    return figure


PLOTS = (
    plot_f1_against_snr,
    plot_f1_by_noise,
    plot_f1_by_emotion,
    plot_ladder,
    plot_white_noise,
    plot_attention_maps,
)


def _plot_by_corpus(
    results: Results, draw: Callable[[Axes, str, list[ResultRow]], None]
) -> Figure | None:
    """Draw one panel per corpus, with its final models."""
    rows = [row for row in results.rows if row.variant in FINAL_VARIANTS]
    if not (corpora := sorted({row.corpus for row in rows})):
        return None
    figure = plots.create_figure(6.5 * len(corpora), 5)
    for corpus, axes in zip(
        corpora, figure.subplots(1, len(corpora), squeeze=False)[0], strict=True
    ):
        draw(axes, corpus, sorted((row for row in rows if row.corpus == corpus), key=_format_label))
        _label_axes(axes, corpus, "F1 (%)")
    return figure


def _format_label(row: ResultRow) -> str:
    return f"{row.variant}, {row.protocol}, {row.folds} of {row.corpus_folds} folds"


def _draw_curve(axes: Axes, by_snr: Metrics, label: str) -> None:
    levels = sorted(by_snr, key=lambda level: np.inf if level == CLEAN else int(level))
    axes.plot(levels, [by_snr[level] for level in levels], "o-", label=label)


def _draw_bars(axes: Axes, series: dict[str, Metrics]) -> list[str]:
    names = list(dict.fromkeys(name for values in series.values() for name in values))
    width = 0.8 / len(series)
    for index, (label, values) in enumerate(series.items()):
        positions = np.array([names.index(name) for name in values]) - 0.4 + width * (index + 0.5)
        axes.bar(positions, list(values.values()), width, label=label)
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
    return names


def _draw_published(axes: Axes, names: list[str], values: dict[str, int]) -> None:
    if known := [name for name in names if name in values]:
        positions = [names.index(name) for name in known]
        axes.plot(positions, [values[name] for name in known], label="published", **_PUBLISHED)


def _label_axes(axes: Axes, title: str, quantity: str) -> None:
    axes.set(title=title, ylabel=quantity, ylim=(0, 100))
    axes.legend(loc="lower left", fontsize="small")
