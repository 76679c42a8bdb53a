import pandas as pd
import pytest

import cupdask
from tests.ensemble.tables import as_files, simulate, train, without


@pytest.fixture(scope="session")
def ensemble(made_once, client):
    """The default model, trained on DNA, RNA, copy number, sex and age. Its cohort is beside it, as `c`."""

    def fill(folder):
        train(simulate(folder / "sim", 0, 420, "copy_number", "expression"), folder, client, {"inner_folds": 4})

    return made_once("ensemble", fill) / "m"


@pytest.fixture(scope="session")
def new(tmp_path_factory):
    """Other patients' tumours, with no site."""
    tables = simulate(tmp_path_factory.mktemp("new"), 1, 400, "copy_number", "expression")
    sheet = tables["samples"]
    return tables | {"samples": sheet[sheet["sample_type"] != "normal"].reset_index(drop=True).assign(biopsy_site="")}


@pytest.fixture(scope="session")
def new_dna(new):
    return without(new, "expression", "copy_number")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def predict(request, tmp_path, out):
    """Predict tables into `out`, by default with `ensemble` and without reports."""

    def predict(tables, model=None, reports=False, **options):
        model, files = model or request.getfixturevalue("ensemble"), as_files(tables, tmp_path)
        return cupdask.predict(model, **files, out=out, overwrite=True, no_reports=not reports, **options)

    return predict


@pytest.fixture
def probabilities(predict, out):
    def probabilities(*arguments, **options):
        predict(*arguments, **options)
        return pd.read_csv(out / "probabilities.tsv", sep="\t", index_col="sample")

    return probabilities
