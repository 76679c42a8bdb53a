"""TSO500's quality control, from the MetricsOutput beside a report."""

import pytest

import cupdask
from cupdask.errors import InputError
from cupdask.evidence.ledger import INCOMPLETE
from cupdask.ingestion.input_files import InputFiles
from cupdask.options import Inputs
from cupdask.readers.findings.tables import finding_name
from cupdask.readers.laboratories.formats import read_lab_report
from cupdask.readers.mutations.formats import read_mutations
from tests.readers import lab_layouts as labs

SECTIONS = {
    "DNA Library QC Metrics": {"contamination": (0, 3106, 50), "p_value": (0, 0.049, 0.9)},
    "DNA Library QC Metrics for Small Variant Calling and TMB": {"coverage": (150, "NA", 500)},
    "DNA Library QC Metrics for MSI": {"sites": (40, "NA", 125)},
    "DNA Library QC Metrics for CNV": {"deviation": (0, 0.2, 0.1)},
    "DNA Library QC Metrics for GIS": {"probes": (50, "NA", 99)},
    "RNA Library QC Metrics": {"reads": (9000000, "NA", 12000000)},
    "RNA Expanded Metrics": {"chimeric": ("NA", "NA", 1)},
}


def metrics(column=labs.NAME, completed="TRUE", **values):
    """A run of two samples. The other one has failed."""
    lines = ["Metrics Output", "[Analysis Status]", f"\tOTHER\t{column}", f"COMPLETED_ALL_STEPS\tFALSE\t{completed}"]
    for section, rows in SECTIONS.items():
        lines += ["", f"[{section}]", f"Metric (UOM)\tLSL Guideline\tUSL Guideline\tOTHER\t{column}"]
        lines += [f"{name}\t{low}\t{high}\t1\t{values.get(name, usual)}" for name, (low, high, usual) in rows.items()]
    return "\n".join(lines) + "\n"


@pytest.fixture
def path(tmp_path):
    (folder := tmp_path / labs.NAME).mkdir()
    name, trace = labs.tso500_trace(labs.LUNG)
    (folder / name).write_text(trace)
    (folder / "report.tsv").write_text(labs.tso500(labs.LUNG))
    return folder / "report.tsv"


@pytest.mark.parametrize(
    ("values", "failed"),
    [
        ({}, False),
        ({"coverage": 150}, False),
        ({"coverage": 149}, True),
        ({"coverage": 149, "column": labs.ORDER}, True),
        ({"coverage": 149, "column": "OF_ANOTHER_RUN"}, False),
        ({"contamination": 4000}, True),
        ({"contamination": 4000, "p_value": "NA"}, True),
        ({"contamination": 4000, "p_value": 0.01}, False),
        ({"probes": 3, "reads": "NA"}, False),
    ],
)
def test_dna_outside_the_guidelines_has_failed(path, values, failed):
    path.with_name("MetricsOutput.tsv").write_text(metrics(**values))
    assert read_lab_report(str(path)).failed == failed


@pytest.mark.parametrize(
    ("values", "lost", "is_incomplete"),
    [
        ({"reads": 100}, ["fusion"], True),
        ({"deviation": 0.3}, ["amplification"], True),
        ({"sites": 10}, ["stable"], False),
        ({"completed": "FALSE"}, [], True),
    ],
)
def test_another_failure_takes_away_only_its_own_findings(path, values, lost, is_incomplete):
    whole = read_lab_report(str(path))
    path.with_name(f"{labs.NAME}_MetricsOutput.tsv").write_text(metrics(**values))
    report = read_lab_report(str(path))
    assert [*{finding_name(one).split()[-1] for one in whole.findings.keys() - report.findings.keys()}] == lost
    assert (report.failed, any(reason == INCOMPLETE for _, reason, _ in report.entries)) == (False, is_incomplete)


def test_the_runs_file_above_the_samples_folder_refuses_the_sample_by_either_option(path, tmp_path):
    before = InputFiles.find(Inputs(lab_report=tmp_path)).digest()
    (tmp_path / "MetricsOutput.tsv").write_text(metrics(coverage=92))
    assert InputFiles.find(Inputs(lab_report=tmp_path)).digest() != before
    (record,) = cupdask.load_model("pan-cancer").records(lab_report=tmp_path)
    assert (record["status"], record["measured"]) == ("refused", [])
    assert "failed_assay" in [flag["code"] for flag in record["flags"]]
    with pytest.raises(InputError, match="failed quality control"):
        list(read_mutations(str(path)))


def test_a_cut_file_of_metrics_is_an_error_that_names_nobody(path):
    path.with_name(f"{labs.NAME}_MetricsOutput.tsv").write_text(metrics().partition("[RNA Library")[0])
    with pytest.raises(InputError, match=r"^the MetricsOutput beside the file is truncated"):
        read_lab_report(str(path))
