"""Look at a file that came without an option: which input it is for, and whether a stranger's file is safe to read."""

import zipfile
from collections.abc import Callable
from contextlib import suppress

import pyarrow as pa

from cupdask.errors import InputError
from cupdask.evidence.kinds import LAB_REPORT
from cupdask.readers.clinical.sheet import describes_patients, holds_sheet
from cupdask.readers.findings.tables import read_rows
from cupdask.readers.fusions import read_fusions
from cupdask.readers.hints import Hints
from cupdask.readers.laboratories.formats import lab_report_format, read_lab_report
from cupdask.readers.matrices.gene_matrix import as_states, read_gene_matrix
from cupdask.readers.matrices.spectra import read_spectra
from cupdask.readers.mutations.formats import holds_mutations, holds_structural_variants
from cupdask.readers.mutations.vcf import STRUCTURAL
from cupdask.readers.segments.tables import holds_segments
from cupdask.readers.text.files import open_binary, open_decompressed, tso500_companion

_FEWEST_GENES = 50  # a narrower table of numbers may be anything
_LONGEST_LIST = 1 << 18  # bytes. Each line of a list is parsed, which is slow for what is no list.


def option_for(path: str) -> tuple[str, str]:
    """The input that a file's content fits, such as "segments", and the name of its format if it is a lab report.

    It is a guess for the user to check. If nothing fits, the `InputError` says what to do.
    """
    if name := tso500_companion(path) or lab_report_format(path):
        return LAB_REPORT, name
    if path.lower().endswith((".pdf", ".xml", ".json")):
        read_lab_report(path)  # for its advice on what to ask the laboratory for
    if holds_structural_variants(path):
        raise InputError(f"This is {STRUCTURAL}. Give the lab report, or a table of segments or fusions.")
    for option, fits in _TRIALS.items():
        with suppress(InputError):
            if fits(path):
                return option, ""
    is_sheet = False
    with suppress(InputError):
        is_sheet = describes_patients(path)
    if is_sheet:
        raise InputError("This looks like a sample sheet. It needs one column of sample ids, with the name 'sample'.")
    raise InputError("cupdask does not recognise this file. Choose what it holds, to see why it cannot be read.")


def _is_findings(path: str) -> bool:
    if unpacked_size(path, _LONGEST_LIST) > _LONGEST_LIST:
        return False
    readings = [row.reading for row in read_rows(path, Hints())]
    return sum(bool(one.findings) for one in readings) > sum(bool(one.fault) for one in readings)


def _is_fusions(path: str) -> bool:
    """A list with other findings beside its fusions fails to be read."""
    return read_fusions(path, Hints()).ledger is not None


def _is_copy_number(path: str) -> bool:
    slab = as_states(next(read_gene_matrix(path)), path)
    return len(slab.features) >= _FEWEST_GENES or bool((slab.values < 0).any())


def _is_expression(path: str) -> bool:
    return len(next(read_gene_matrix(path)).features) >= _FEWEST_GENES


# The readers that accept least come first.
_TRIALS: dict[str, Callable[[str], bool]] = {
    "mutations": holds_mutations,
    "segments": holds_segments,
    "spectra": lambda path: bool(read_spectra(path)),
    "fusions": _is_fusions,
    "findings": _is_findings,
    "samples": holds_sheet,
    "copy_number": _is_copy_number,
    "expression": _is_expression,
}


def unpacked_size(path: str, most: int) -> int:
    """A file's bytes once it is decompressed, counted no further than just past `most`.

    Those of a spreadsheet are its parts'. A damaged file counts as far as it is whole, and its reader names the fault.
    """
    size = of_parts = 0
    with suppress(InputError, pa.ArrowException):
        with open_binary(path) as raw:
            if zipfile.is_zipfile(raw):
                of_parts = sum(member.file_size for member in zipfile.ZipFile(raw).filelist)
        with open_decompressed(path) as content:
            while size <= most and (block := content.read(1 << 20)):
                size += len(block)
    return max(size, of_parts)


def require_self_contained(path: str) -> None:
    """Refuse an AnnData file that names other files, as HDF5 allows. No other format that is read can do that."""
    if not path.lower().endswith(".h5ad"):
        return
    import h5py

    with open_binary(path) as raw, h5py.File(raw) as file:

        def leads_out(name: str, link: object) -> bool | None:
            if not isinstance(link, h5py.HardLink):
                return True
            item = file[name]
            return True if isinstance(item, h5py.Dataset) and (item.external or item.is_virtual) else None

        if file.visititems_links(leads_out):
            raise InputError(f"{path} refers to data outside itself. Save it again with anndata.")
