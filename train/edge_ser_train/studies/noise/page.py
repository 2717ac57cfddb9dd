"""The docs page, rendered from the saved results."""

from collections import defaultdict
from pathlib import Path

import jinja2

from edge_ser_train.studies.noise import claims, plotting, published
from edge_ser_train.studies.noise.results import CHOSEN_ON_TEST, Results

_TEMPLATE = Path(__file__).with_name("page.md.jinja")


def write_page(results: Results, path: Path) -> None:
    """Write the page, and its plots into `images` beside it."""
    (path.parent / "images").mkdir(parents=True, exist_ok=True)
    images = {}
    for draw in plotting.PLOTS:
        if figure := draw(results):
            name = draw.__name__.removeprefix("plot_")
            images[name] = f"images/noise-{name.replace('_', '-')}.png"
            figure.savefig(path.parent / images[name])
    not_run = defaultdict(list)
    for name in results.not_run:
        experiment, _, fold = name.rpartition("/fold")
        not_run[experiment].append(fold)
    template = jinja2.Template(
        _TEMPLATE.read_text(encoding="utf-8"),
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    text = template.render(
        results=results,
        images=images,
        not_run=not_run,
        windows=_collect_window_scores(results),
        claims=claims,
        published=published,
        final_variants=plotting.FINAL_VARIANTS,
        chosen_on_test=CHOSEN_ON_TEST,
    )
    path.write_text(text.rstrip() + "\n", encoding="utf-8")


def _collect_window_scores(results: Results) -> dict[str, dict[float, float]]:
    """Return F1 in noise on EmoDB's first random fold, by window, for inputs that have several."""
    by_input: dict[str, dict[float, float]] = defaultdict(dict)
    for row in results.rows:
        if (row.corpus, row.protocol) == ("emodb", "random") and 1 in row.by_fold:
            by_input[row.variant.partition("@")[0]][row.window_ms] = row.by_fold[1]["noisy_f1"]
    return {name: dict(sorted(f1.items())) for name, f1 in by_input.items() if len(f1) > 1}
