"""Writing a benchmark's results into its tables in docs/benchmarks.md."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from edge_ser.support.hardware import read_int8_instructions, read_processor_name

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"


def write_table(name: str, header: Sequence[str], rows: Mapping[str, Iterable[object]]) -> None:
    """Replace the text between the page's comments `<!-- name -->` and `<!-- end -->`.

    Args:
        name: The table's name in that comment.
        header: The column titles.
        rows: Each row's cells by its title. None is shown as a dash.
    """
    lines = [_format_row(header), "|---|" + "--:|" * (len(header) - 1)]
    lines += [_format_row([title, *cells]) for title, cells in rows.items()]
    instructions = ", ".join(read_int8_instructions() or ["none"])
    lines += ["", f"Processor: {read_processor_name()}. Int8 dot products: {instructions}."]
    before, rest = PAGE.read_text().split(start := f"<!-- {name} -->\n")
    PAGE.write_text(before + start + "\n".join(lines) + "\n" + rest[rest.index("<!-- end -->") :])


def _format_row(cells: Iterable[object]) -> str:
    return "| " + " | ".join("–" if cell is None else str(cell) for cell in cells) + " |"
