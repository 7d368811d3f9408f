"""The reasons for which a column is not a feature."""

from dataclasses import dataclass
from enum import Enum, unique


@unique
class ExclusionKind(Enum):
    """Why a column is not a feature. The value is the text in summaries and JSON results."""

    # From the file's types and metadata.
    TEXT = "text"
    DECLARED = "declared"
    DATES = "dates"
    NESTED = "records or lists"
    EMPTY = "no numbers"
    # Columns that a reader appends.
    LABELS = "labels"
    TARGET = "the target"
    SAMPLE_NAMES = "sample names"
    # From `index_detection`.
    ROW_INDEX = "row index"
    IDENTIFIERS = "identifiers"
    COUNTER = "a counter"
    CONSTANT_STEP = "time in constant steps"
    AMBIGUOUS = "ambiguous"
    # From the options.
    DROPPED = "named in --drop"
    NOT_IN_MODEL = "not among the stored features"
    INCOMPLETE_DISTANCES = "distances to an incomplete row"


@dataclass(frozen=True)
class Exclusion:
    """The reason for excluding a column, with an optional `detail` such as an example value."""

    kind: ExclusionKind
    detail: str = ""

    @property
    def reason(self) -> str:
        """The text shown to the user."""
        return f"{self.kind.value} {self.detail}" if self.detail else self.kind.value

    @property
    def may_be_categorical(self) -> bool:
        """Whether the column's type suits --categories."""
        return self.kind in (ExclusionKind.TEXT, ExclusionKind.DECLARED)
