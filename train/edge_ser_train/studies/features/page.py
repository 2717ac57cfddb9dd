"""The docs page and its plots, rendered from the saved results."""

import statistics
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from edge_ser.evaluation import plots
from edge_ser_train.studies.features import plan, results, selection
from edge_ser_train.studies.features.cross_validation import BEST, CrossValidation
from edge_ser_train.studies.features.plan import CLEAN, EMOTION, NOISY
from edge_ser_train.studies.features.results import Results, compute_deviation
from edge_ser_train.studies.features.selection import ALL, Findings

# The paper's test CCCs: all features on clean speech, all at 10 dB, and its best ranking at 10 dB.
_PUBLISHED = {
    "arousal": {"clean": 0.572, "noisy": 0.278, "selected": 0.346},
    "valence": {"clean": 0.212, "noisy": 0.097, "selected": 0.139},
    "dominance": {"clean": 0.505, "noisy": 0.288, "selected": 0.357},
}


def write_page(study: Results | CrossValidation, path: Path) -> None:
    """Write the page, and any plots into `images` beside it."""
    if isinstance(study, Results):
        _write_plots(study, path.parent / "images")
    path.write_text(render_page(study), encoding="utf-8")


def _write_plots(study: Results, directory: Path) -> None:
    directory.mkdir(exist_ok=True)
    metric_name = "CCC, derived attributes" if study.data.attributes_are_derived else "CCC"
    if study.descriptors:
        _plot_curves(study.descriptors, metric_name).savefig(directory / "feature-curves.png")
    if study.bands:
        figure = _plot_curves({EMOTION: study.bands}, "accuracy above chance")
        figure.savefig(directory / "feature-bands.png")


def render_page(study: Results | CrossValidation) -> str:
    """Return the page as Markdown."""
    name = "page" if isinstance(study, Results) else "folds_page"
    template = jinja2.Template(
        Path(__file__).with_name(f"{name}.md.jinja").read_text(encoding="utf-8"),
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    modules = {"conditions": plan, "results": results, "method": selection}
    helpers = {"mean": statistics.mean, "summary": _format_mean, "change": _format_change}
    values = {**vars(study), "study": study, "best": BEST, "published": _PUBLISHED}
    return template.render(**values, **modules, **helpers).strip() + "\n"


def _format_mean(values: list[float], digits: int = 3) -> str:
    return f"{statistics.mean(values):.{digits}f} ± {compute_deviation(values):.{digits}f}"


def _format_change(before: float, after: float) -> str:
    return f"{after / before - 1:+.0%}" if before >= selection.MIN_CLEAN_SCORE else "-"


def _plot_curves(by_target: dict[str, Findings], metric_name: str) -> Figure:
    figure = plots.create_figure(2 + 2.6 * len(by_target), 4.6)
    columns = figure.subplots(2, len(by_target), sharex=True, squeeze=False).T
    for column, (target, findings) in zip(columns, by_target.items(), strict=True):
        for axes, condition in zip(column, (NOISY, CLEAN), strict=True):
            for name, curve in findings.curves.items():
                scores = [point[condition] for point in curve.values()]
                if name == ALL:
                    axes.axhline(scores[0], color="black", linestyle="--", label=name)
                else:
                    axes.plot(list(curve), scores, ".-", label=name)
            axes.set_title(f"{target}, {condition}", fontsize="medium")
        column[-1].set_xlabel("features used")
    figure.supylabel(f"development set: {metric_name}", fontsize="medium")
    figure.legend(*columns[0, 0].get_legend_handles_labels(), loc="outside right center")
    return figure
