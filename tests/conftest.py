import fcntl
import gc
import os
import shutil
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

import cupdask
from cupdask.sampling.simulation import gene_names
from tests.ensemble.tables import LYMPH_NODE, SHORT

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # as the command does


def pytest_collection_modifyitems(items):
    """The readers' many quick files come last, so that both processes of `make test` are busy to the end."""
    items.sort(key=lambda item: item.path.parent.name == "readers")


def pytest_collection_finish():
    gc.freeze()  # so that no later search for garbage walks over the libraries


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """`made_once(name, fill)` gives a folder that `fill(folder)` has filled, for all the processes of this run."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def made_once(name, fill):
        folder = root / f"once-{name}"
        with (root / f"{name}.lock").open("a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not os.fstat(lock.fileno()).st_size:
                shutil.rmtree(folder, ignore_errors=True)  # what a failed attempt left
                folder.mkdir()
                fill(folder)
                lock.write("filled")
        return folder

    return made_once


@pytest.fixture(scope="session", autouse=True)
def packaged_models_read_once():
    """Predictions in this process share each packaged model, which takes longer to read than to apply."""
    from cupdask.models.store.folder import PACKAGED, load_model

    remembered = cache(load_model)

    def load(url):
        return remembered(url) if url in PACKAGED.values() else load_model(url)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cupdask.workflow.predictor.load_model", load)
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real public cohorts."""
    if not os.environ.get("CUPDASK_DATA"):
        pytest.skip("CUPDASK_DATA does not name a folder of real cohorts")
    return Path(os.environ["CUPDASK_DATA"]).resolve()


@pytest.fixture(scope="session")
def client(tmp_path_factory):
    """Two real worker processes, shared by every test that does not kill one.

    They are forked, as the command's are, and so are those of every local cluster that this process starts later.
    They have no TLS, so that other processes can join them by their address.
    """
    import dask

    from cupdask.cluster.connect import connect
    from cupdask.cluster.processes import head_start

    head_start("tests.preload", "cupdask.workflow.train", "cupdask.models.ensemble")
    (profile := tmp_path_factory.mktemp("cluster") / "local.toml").write_text('kind = "local"\ntls = false')
    # Tiny cohorts never run short of memory, so there is no need to look ten times a second.
    with dask.config.set({"distributed.worker.memory.monitor-interval": "2s"}), connect(profile, 2) as workers:
        yield workers.client


@pytest.fixture(scope="session")
def workers(client):
    from cupdask.cluster.workers import Workers

    return Workers.of(client)


@pytest.fixture(scope="session")
def simulated(made_once):
    """The files of 360 simulated tumours of 3 types."""
    return made_once("simulated", lambda folder: cupdask.simulate(folder, samples=360, types=3, burden=30))


def ingest_in_blocks(url, samples_per_block, **files):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cupdask.cohort.assembly.SAMPLES_PER_BLOCK", samples_per_block)
        cupdask.ingest(url, **files)


@pytest.fixture(scope="session")
def cohort(simulated, made_once):
    """Those tumours, ingested in blocks of 100. Tests only read it."""
    files = {"samples": simulated / "samples.tsv", "mutations": simulated / "maf"}
    folder = made_once("cohort", lambda folder: ingest_in_blocks(folder / "simulated.zarr", 100, **files))
    return folder / "simulated.zarr"


@pytest.fixture(scope="session")
def quick():
    """Settings that keep a mutation model's fits short."""
    return {"n_genes": 40, "inner_folds": 3, "n_lambdas": 12, "lambda_min_ratio": 0.05}


@pytest.fixture(scope="session")
def model(cohort, client, quick, made_once):
    options = {"model": "hidden-genome", "set": quick, "cluster": client}
    return made_once("model", lambda folder: cupdask.train(cohort, out=folder, **options))


@pytest.fixture
def no_dask_report(monkeypatch):
    """Jobs skip Dask's performance report, which takes longer than their tiny steps. Other tests check it."""
    monkeypatch.setattr("cupdask.workflow.run._profiled", lambda *_: nullcontext())


@pytest.fixture
def write(tmp_path):
    """Write a table from lines whose cells are separated by spaces; "." is an empty cell."""

    def write(name, *lines):
        rows = ("\t".join("" if cell == "." else cell for cell in line.split()) for line in lines)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("".join(f"{row}\n" for row in rows))
        return tmp_path / name

    return write


@pytest.fixture
def write_maf(write):
    """Lines of: sample, gene, chromosome, position, ref, alt, consequence, and perhaps context."""

    def write_maf(name, *lines, build="GRCh37"):
        header = (
            "NCBI_Build Tumor_Sample_Barcode Hugo_Symbol Chromosome Start_Position Reference_Allele "
            "Tumor_Seq_Allele2 Variant_Classification"
        ) + " CONTEXT" * (len(lines[0].split()) > 7)
        return write(name, header, *(f"{build} {line}" for line in lines))

    return write_maf


@pytest.fixture(scope="session")
def contents():
    """Every file below a folder, to show that nothing changed."""
    return lambda folder: {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="session")
def read_tsv():
    return lambda path: pd.read_csv(path, sep="\t", keep_default_na=False, na_values=[""], dtype={"sample": str})


@pytest.fixture(scope="session")
def simulated_rna(made_once):
    """The files of 300 simulated tumours and normals of 3 types, with mutations and 700 genes' expression."""
    options = {"samples": 300, "types": 3, "burden": 30, "genes": 700}
    return made_once("simulated_rna", lambda folder: cupdask.simulate(folder, **options))


@pytest.fixture(scope="session")
def rna_cohort(simulated_rna, made_once):
    names = {"samples": "samples.tsv", "mutations": "maf", "expression": "expression"}
    files = {kind: simulated_rna / name for kind, name in names.items()}
    return made_once("rna_cohort", lambda folder: ingest_in_blocks(folder / "rna.zarr", 110, **files)) / "rna.zarr"


@pytest.fixture(scope="session")
def quick_rna():
    """Short grids for each kind of expression model."""
    shared = {"inner_folds": 2, "max_components": 20}
    reduced, selected = shared | {"components": [10, 20]}, shared | {"gene_counts": [10, 30], "ranking_rounds": 4}
    trees = selected | {"rounds": 15, "gamma": 0, "min_child_weight": 1}
    return {"locup": reduced, "ridge": reduced, "xgboost": trees, "comparators": selected}


@pytest.fixture(scope="session")
def rna_ensemble(rna_cohort, client, made_once):
    """The default model of `rna_cohort`, with the settings `SHORT`."""
    return made_once("rna_ensemble", lambda folder: cupdask.train(rna_cohort, out=folder, set=SHORT, cluster=client))


@pytest.fixture(scope="session")
def rna_models(rna_cohort, client, quick_rna, made_once):
    """A folder with `locup`, `ridge` and `xgboost` of `rna_cohort`, and the table of normals that they were given."""

    def train(folder):
        normals = folder / "normals.csv"
        pd.DataFrame({"gene": gene_names(700), "lymph_node": 2**LYMPH_NODE}).to_csv(normals, index=False)
        for name in ("locup", "ridge", "xgboost"):
            options = {"model": name, "set": quick_rna[name], "normal_tissues": normals}
            cupdask.train(rna_cohort, out=folder / name, cluster=client, **options)

    return made_once("rna_models", train)
