import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import zarr

import cupdask
from cupdask.cohort import log
from cupdask.cohort.changes import change
from cupdask.cohort.schema import Record
from cupdask.cohort.store import commit, open_cohort


@pytest.fixture
def own(rna_cohort, tmp_path):
    return shutil.copytree(rna_cohort, tmp_path / "c")


def all_text(url):
    arrays = (
        node for _, node in zarr.open_group(url, mode="r").members(max_depth=None) if isinstance(node, zarr.Array)
    )
    return {text for array in arrays if array.dtype.kind == "T" for text in array[...].ravel().tolist()}


def test_relabel_replaces_the_given_cells_only_and_rewrites_no_file(own, write, contents):
    before, files = open_cohort(own).samples, contents(own)
    changes = cupdask.relabel(
        own, samples=write("s.tsv", "sample cancer_type centre", "SIM0-000001 lung Oslo", "SIM0-000300 . .")
    )
    assert changes == {"cancer_type": 2, "centre": 1}
    expected = before.assign(centre=["Oslo"] + [""] * 299)
    expected.loc[[0, 299], "cancer_type"] = ["lung", ""]
    pd.testing.assert_frame_equal(open_cohort(own).samples, expected)
    assert files.items() < contents(own).items()


@pytest.mark.parametrize("lines", [("sample", "SIM0-000020"), ("patient", "{patient}")])
def test_withdraw_erases_the_whole_patient_and_no_one_else(own, rna_cohort, model, write, tmp_path, lines):
    samples = open_cohort(own).samples
    patient = samples["patient"][19]
    leaving = samples["patient"] == patient
    cupdask.relabel(own, samples=write("r.tsv", "sample age", "SIM0-000001 20"))  # an older sheet names them too
    counts = cupdask.withdraw(own, samples=write("s.tsv", *(line.format(patient=patient) for line in lines)))
    assert counts == {"patients": 1, "samples": 2}
    assert all_text(own).isdisjoint({patient, *samples["sample"][leaving]})

    def evidence(url):
        return np.concatenate(
            [block.read(["expression"]).matrices["expression"][1] for block in open_cohort(url).everyone().blocks]
        )

    np.testing.assert_array_equal(evidence(own), evidence(rna_cohort)[~leaving])
    before, after = (cupdask.predict(model, url, out=tmp_path / "p") for url in (rna_cohort, own))
    pd.testing.assert_frame_equal(after, before[~leaving].reset_index(drop=True))


def test_withdraw_erases_private_variants_and_a_block_that_is_left_empty(write, write_maf, tmp_path):
    cupdask.ingest(tmp_path / "c", mutations=write_maf("a.maf", "a KEPT 1 5 A T Silent", "b PRIVATE 1 9 ACGT - Intron"))
    cupdask.ingest(tmp_path / "c", mutations=write_maf("b.maf", "c ALONE 1 5 A T Silent"))
    cupdask.withdraw(tmp_path / "c", samples=write("s.tsv", "sample", "b", "c"))
    assert all_text(tmp_path / "c") & {"KEPT", "PRIVATE", "ACGT", "ALONE"} == {"KEPT"}
    cupdask.ingest(tmp_path / "c", mutations=tmp_path / "b.maf")
    assert open_cohort(tmp_path / "c").samples["sample"].tolist() == ["a", "c"]


def test_withdraw_clears_unpublished_data_and_its_writer_cannot_publish(own, write):
    seen = open_cohort(own)

    def slow_ingest():
        with change(seen.url) as name:
            cupdask.withdraw(own, samples=write("s.tsv", "sample", "SIM0-000001"))
            assert name not in log.data_folders(seen.url)
            commit(seen, Record(name=name, sequence=2, kind="batch", blocks=()))

    with pytest.raises(cupdask.InputError, match="withdrawal ran"):
        slow_ingest()


@pytest.mark.parametrize(
    ("step", "lines", "message"),
    [
        ("relabel", ("sample cancer_type", "SIM0-000001 a", "typo b"), "'typo'"),
        ("relabel", ("sample", "SIM0-000001"), "one to correct"),
        ("relabel", ("sample patient", "SIM0-000001 P9"), "changes the patient"),
        ("withdraw", ("sample", "SIM0-000001", "typo"), "'typo'"),
        ("withdraw", ("name", "SIM0-000001"), "no 'sample' column"),
    ],
)
def test_a_mistake_changes_nothing(own, write, contents, step, lines, message):
    before = contents(own)
    with pytest.raises(cupdask.InputError, match=message):
        getattr(cupdask, step)(own, samples=write("s.tsv", *lines))
    assert contents(own) == before


def test_ingests_at_once_never_corrupt_a_cohort(write_maf, tmp_path):
    batches = [("a", "b"), ("c",), ("b", "d"), ("e",), ("a", "f")]
    mafs = [
        write_maf(f"{n}.maf", *(f"{sample} G 1 5 A T Silent" for sample in batch)) for n, batch in enumerate(batches)
    ]
    with ThreadPoolExecutor(5) as threads:
        errors = [
            future.exception()
            for future in [threads.submit(cupdask.ingest, tmp_path / "c", mutations=maf) for maf in mafs]
        ]
    assert all(error is None or isinstance(error, cupdask.InputError) for error in errors), errors
    told_done = [sample for batch, error in zip(batches, errors, strict=True) if error is None for sample in batch]
    assert sorted(open_cohort(tmp_path / "c").samples["sample"]) == sorted(told_done) == sorted({*told_done, "c", "e"})
