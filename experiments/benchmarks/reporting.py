"""Write generated tables into the documentation."""

from pathlib import Path

RESULTS_DIRECTORY = Path(__file__).parent / "results"
DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


def publish_section(page_name, marker, text):
    """Replace what is between `<!-- marker -->` and `<!-- /marker -->` in docs/`page_name`."""
    path = DOCS_DIRECTORY / page_name
    start_marker = f"<!-- {marker} -->"
    end_marker = f"<!-- /{marker} -->"
    before, _, remainder = path.read_text("utf-8").partition(start_marker)
    if end_marker not in remainder:
        raise ValueError(f"{path} lacks the markers {start_marker} and {end_marker}.")
    after = remainder.partition(end_marker)[2]
    path.write_text(f"{before}{start_marker}\n{text}\n{end_marker}{after}", "utf-8")
