"""The report of the cells that `transform` had to impute in new rows."""

from dataclasses import dataclass, field

from lemdim.core.text_formatting import format_count, format_list, format_ranges, quote_text


@dataclass(frozen=True)
class ImputationReport:
    """The cells of new rows that were missing, held a sentinel, or held an unseen level.

    Attributes
    ----------
    n_values : int
        The number of imputed cells.
    row_indices : list of int
        The rows that contain them.
    columns : list of str or int
        The columns that contain them, by name, or by index if the model has no names.
    unseen_levels : dict
        For each of those columns that has any, the levels that the training rows lacked.
    """

    n_values: int = 0
    row_indices: list[int] = field(default_factory=list)
    columns: list[str | int] = field(default_factory=list)
    unseen_levels: dict[str | int, list[str]] = field(default_factory=dict)

    def format_sentences(self) -> list[str]:
        """Return a sentence on the imputed cells, and one per column with unseen levels."""
        if not self.n_values:
            return []
        cause = "missing or unseen" if self.unseen_levels else "missing"
        sentences = [
            f"Imputed {format_count(self.n_values, f'{cause} value')} in "
            f"{format_count(len(self.row_indices), 'row')}, in "
            f"{_format_columns(self.columns)}."
        ]
        for column, levels in self.unseen_levels.items():
            sentences.append(
                f"The model has no level {format_list(map(quote_text, levels))} in "
                f"{_format_columns([column])}, so the mean of the training rows was used."
            )
        return sentences


def _format_columns(columns: list[str | int]) -> str:
    indices = [column for column in columns if isinstance(column, int)]
    if indices:
        return f"{format_ranges('column', indices)} (counting from 0)"
    return format_list(quote_text(str(column)) for column in columns)
