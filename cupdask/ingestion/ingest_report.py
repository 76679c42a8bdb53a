"""What an ingest found, and what it left out."""

from collections.abc import Iterator
from dataclasses import dataclass

from cupdask.evidence.kinds import words_for


@dataclass(frozen=True)
class IngestReport:
    """What went into a batch, and every row and sample that did not, by reason."""

    samples: int
    measured: dict[str, int]
    build: str | None
    mutation_rows: int
    calls: int
    rows_left_out: dict[str, int]
    notes: tuple[str, ...]
    cohort: str = ""
    dry_run: bool = False

    def lines(self) -> Iterator[str]:
        """The report in words."""
        add, keep = ("Would add", "Would keep") if self.dry_run else ("Added", "Kept")
        measured = (
            ", ".join(f"{count:,} with {words_for(kind)}" for kind, count in self.measured.items())
            or "nothing measured"
        )
        yield f"{add} {self.samples:,} sample{'s' * (self.samples != 1)} to {self.cohort}: {measured}."
        if self.mutation_rows:
            build = self.build or "a genome build that the files do not state"
            yield f"{keep} {self.calls:,} of {self.mutation_rows:,} mutation rows, on {build}."
        for reason, count in self.rows_left_out.items():
            yield f"  {count:>12,} left out: {reason}"
        yield from self.notes
        if self.dry_run:
            yield "This was a dry run: nothing was written."
