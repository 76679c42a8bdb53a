"""The simulate command: write the files of simulated tumours."""

import gzip

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from cupdask import progress, storage
from cupdask.commands import SimulateOptions, command
from cupdask.errors import InputError, some_of
from cupdask.sampling.folds import named_seed
from cupdask.sampling.simulation import (
    PANEL,
    PANEL_GENES,
    Biology,
    Structure,
    TissueProfiles,
    fusions_assessed,
    gene_names,
    gene_places,
    simulate_calls,
    simulate_expression,
    simulate_fusions,
    simulate_segments,
    simulate_sheet,
)
from cupdask.workflow.result_files import write_table
from cupdask.workflow.result_folder import Subject, results_folder, tag

_SAMPLES_PER_FILE = 1000
_NOTICE = "Simulated by cupdask simulate. No real patient, gene or cancer type is described here."


@command
def simulate(options: SimulateOptions) -> dict[str, int]:
    """Write a simulated cohort to `out`, and count what it holds.

    It has samples.tsv, the folders maf, segments and fusions, and the genes' places in coding_regions.tsv.
    With `genes`, there is also a folder of expression tables, and normal tissues join the tumours.
    With `panel`, the tumours are sequenced on 400 genes, which panels.tsv lists, and not as exomes.
    Cohorts with the same number of `types` come from one population, so another `seed` gives new patients.
    """
    files = ["samples.tsv", "coding_regions.tsv", "README.txt", *["panels.tsv"] * options.panel]
    settings = options.samples, options.types, float(options.burden), options.genes, options.seed
    with results_folder(options.out, "simulate", files, options.overwrite) as results:
        results.claim(Subject(models=frozenset([tag(*settings, *[True] * options.panel)])))
        if not options.overwrite and (others := results.others()):  # simulated files must not lie among real ones
            raise InputError(f"{options.out} is not empty: it holds {some_of(others)}. Choose a new folder.")
        n_rows = _write(results.draft, options)
    return {"samples": options.samples, "types": options.types, "mutation_rows": n_rows}


def _write(out: str, options: SimulateOptions) -> int:
    """Write the files, and count the rows of mutations."""
    samples, types, genes, panel, seed = options.samples, options.types, options.genes, options.panel, options.seed
    sheet, labels = simulate_sheet(samples, types, seed, with_normals=genes > 0)
    if panel:
        sheet["assay"] = sheet["assay"].replace("exome", PANEL)
        _write_labelled(f"{out}/panels.tsv", pd.DataFrame({"panel": PANEL, "gene": gene_names(PANEL_GENES)}))
    sheet["fusions_assessed"] = fusions_assessed(sheet, named_seed(seed, "assessed"))
    biology, structure, starts, n_rows = Biology.of(types), Structure.of(types), range(0, samples, _SAMPLES_PER_FILE), 0
    tissues = TissueProfiles.of(types, genes) if genes else None
    advance = progress.begin("Simulating", len(starts))
    for number, start in enumerate(starts, 1):
        name, rows = f"simulated-{number:04}", slice(start, start + _SAMPLES_PER_FILE)
        tumour = (sheet["sample_type"][rows] != "normal").to_numpy()
        tumours = sheet["sample"][rows][tumour], labels[rows][tumour]
        calls = simulate_calls(*tumours, biology, options.burden, named_seed(seed, "calls", number), panel)
        _write_labelled(f"{out}/maf/{name}.maf.gz", calls)
        n_rows += len(calls)
        segments = simulate_segments(*tumours, structure, named_seed(seed, "segments", number))
        _write_labelled(f"{out}/segments/{name}.seg.gz", segments)
        fusions = simulate_fusions(*tumours, structure, named_seed(seed, "fusions", number))
        assessed = sheet[rows].query("fusions_assessed == 'yes'")["sample"]
        _write_labelled(f"{out}/fusions/{name}.tsv.gz", fusions[fusions["sample"].isin(assessed)])
        if tissues:
            table = simulate_expression(sheet[rows], labels[rows], tissues, named_seed(seed, "expression", number))
            storage.write_bytes(f"{out}/expression/{name}.parquet", table.to_parquet())
        advance()
    _write_labelled(f"{out}/coding_regions.tsv", gene_places())
    storage.write_bytes(f"{out}/README.txt", f"{_NOTICE}\n".encode())
    write_table(f"{out}/samples.tsv", sheet)
    return n_rows


def _write_labelled(url: str, table: pd.DataFrame) -> None:
    """Write a table below a comment which says that it is simulated."""
    text = pa.BufferOutputStream()
    plain = pyarrow.csv.WriteOptions(delimiter="\t", quoting_style="none", quoting_header="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), text, plain)
    content = f"#{_NOTICE}\n".encode() + text.getvalue().to_pybytes()
    storage.write_bytes(url, gzip.compress(content, 1, mtime=0) if url.endswith(".gz") else content)
