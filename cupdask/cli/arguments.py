"""The command line's grammar. An option that is not given is left out, so defaults live with the functions."""

from argparse import SUPPRESS, ArgumentParser
from collections.abc import Sequence
from typing import Any, NoReturn

from cupdask import __version__
from cupdask.cli.data_arguments import ingest_options, input_options, learning_options
from cupdask.errors import InputError

_MODELS = (
    "ensemble (the default), hidden-genome, gene-lasso, gene-forest, recorded-variants, locup, ridge, xgboost, "
    "svm-linear, svm-rbf, knn or logistic"
)
_COHORT = "a folder of samples that ingest made"
_TRAINED = "a trained model's folder, or a packaged one: pan-cancer, tcga-exome or msk-panel"


class _Parser(ArgumentParser):
    """An argument parser that raises `InputError`, and leaves out the options that were not given."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, argument_default=SUPPRESS, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def parse(arguments: Sequence[str] | None) -> dict[str, Any]:
    """Read a command line into the keyword arguments of a command's function, with its name under "command"."""
    parser = _Parser(
        prog="cupdask",
        epilog="Each command lists its options under --help, with their defaults in brackets.",
        description="Name a tumour's tissue of origin from its DNA or its gene expression. For research use.",
    )
    parser.add_argument("--version", action="version", version=f"cupdask {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for add_options in (
        _demo,
        _ingest,
        _info,
        _evaluate,
        _train,
        _adapt,
        _predict,
        _explain,
        _compare,
        _relabel,
        _withdraw,
        _compact,
        _simulate,
        _run,
        _submit,
    ):
        summary = add_options.__doc__
        add_options(commands.add_parser(add_options.__name__[1:], help=summary, description=summary))
    return vars(parser.parse_args(arguments))


def _demo(parser: ArgumentParser) -> None:
    """Ingest, evaluate, train and predict on a few simulated tumours."""
    parser.add_argument("--out", metavar="DIR", help="where to write (results/demo)")
    _overwrite_option(parser)
    _cluster_options(parser)


def _ingest(parser: ArgumentParser) -> None:
    """Add samples to a cohort, which is made if need be."""
    parser.add_argument("cohort", metavar="COHORT", help="a folder or URL, such as study.zarr")
    ingest_options(parser)
    _cluster_options(parser)


def _info(parser: ArgumentParser) -> None:
    """Describe a cohort or a model."""
    parser.add_argument("path", metavar="COHORT|MODEL", help=f"{_COHORT}; or {_TRAINED}")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--verify", action="store_true", help="read all of a cohort, and name any damaged part")


def _evaluate(parser: ArgumentParser) -> None:
    """Cross-validate models on a cohort, or test a trained model on it."""
    parser.add_argument("cohort", metavar="COHORT", help=_COHORT)
    _results_options(parser)
    parser.add_argument("--model", metavar="NAME", action="append", help=f"{_MODELS}; or {_TRAINED}. May be repeated.")
    parser.add_argument(
        "--by", metavar="COLUMN", action="append", help="a sheet column to break results down by; may be repeated"
    )
    parser.add_argument("--paired", metavar="COHORT", help="the same patients from another pipeline, to score as well")
    parser.add_argument(
        "--folds", metavar="N", type=int, help="parts to split the patients into, each tested in turn (5)"
    )
    parser.add_argument("--repeats", metavar="N", type=int, help="repeats with other folds (1)")
    parser.add_argument(
        "--hold-out",
        metavar="COLUMN",
        nargs="?",
        const=True,
        help="in place of folds, test on each value of a sheet column in turn; or with none, on one 4:1 split",
    )
    parser.add_argument("--priors", metavar="TABLE", help="the case mix to assume: a table of cancer_type and share")
    learning_options(parser)
    _cluster_options(parser)


def _train(parser: ArgumentParser) -> None:
    """Train a model on a cohort's samples of known type."""
    parser.add_argument("cohort", metavar="COHORT", help=_COHORT)
    parser.add_argument("--out", metavar="MODEL", required=True, help="the folder to save it in")
    parser.add_argument("--model", metavar="NAME", help=_MODELS)
    parser.add_argument("--overwrite", action="store_true", help="replace a model that is already there")
    parser.add_argument("--omit-chain", action="store_true", help="save a smaller model, without the whole chain file")
    parser.add_argument("--credit", metavar="TEXT", help="a line about the training data, for its reports")
    learning_options(parser)
    _cluster_options(parser)


def _adapt(parser: ArgumentParser) -> None:
    """Fit a trained model to a centre's own tumours of known type."""
    parser.add_argument("model", metavar="MODEL", help=_TRAINED)
    parser.add_argument("cohort", metavar="COHORT", help="the centre's tumours, with their known types")
    parser.add_argument("--out", metavar="MODEL", required=True, help="the folder to save the adapted model in")
    parser.add_argument("--label-map", metavar="TABLE", help="the model's name for each of the cohort's types")
    parser.add_argument("--overwrite", action="store_true", help="replace a model that is already there")
    _cluster_options(parser)


def _predict(parser: ArgumentParser) -> None:
    """Name the tissue of origin of a cohort's samples, or of those in files."""
    parser.add_argument("model", metavar="MODEL", help=_TRAINED)
    parser.add_argument("cohort", metavar="COHORT", nargs="?", help="a cohort to answer for, in place of input files")
    parser.add_argument("--priors", metavar="TABLE", help="the local case mix: a table of cancer_type and share")
    parser.add_argument("--no-reports", action="store_true", help="write the tables, but no patient reports")
    _results_options(parser)
    input_options(parser)
    _cluster_options(parser)


def _explain(parser: ArgumentParser) -> None:
    """Show what a model has learnt: odds ratios, selected genes, their pathways and networks."""
    parser.add_argument("model", metavar="MODEL", help=_TRAINED)
    parser.add_argument(
        "cohort", metavar="COHORT", nargs="?", help="adds how often variants recur, and plots its samples"
    )
    _results_options(parser)
    parser.add_argument("--reference-type", metavar="TYPE", help="what odds ratios are against (the mean of all types)")
    parser.add_argument("--signatures", metavar="TABLE", help="COSMIC's SBS signatures, version 2 or 3")
    parser.add_argument("--gene-list", metavar="FILE", help="genes to compare with the selected ones")
    parser.add_argument("--gene-sets", metavar="GMT", nargs="+", action="extend", help="GO, KEGG, Reactome or others")
    parser.add_argument("--network", metavar="EDGES", help="protein interactions, as two columns of genes")
    _cluster_options(parser)


def _compare(parser: ArgumentParser) -> None:
    """Compare two models on the patients that neither trained on."""
    parser.add_argument("old", metavar="OLD_MODEL", help=_TRAINED)
    parser.add_argument("new", metavar="NEW_MODEL", help="the model to set against it")
    parser.add_argument("cohort", metavar="COHORT", help=_COHORT)
    _results_options(parser)
    _cluster_options(parser)


def _relabel(parser: ArgumentParser) -> None:
    """Correct samples' cancer types, or other columns of their sheet."""
    parser.add_argument("cohort", metavar="COHORT", help=_COHORT)
    parser.add_argument(
        "--samples", metavar="SHEET", required=True, help="a table of sample, and the columns to replace"
    )


def _withdraw(parser: ArgumentParser) -> None:
    """Erase patients, with all their samples and data, from a cohort."""
    parser.add_argument("cohort", metavar="COHORT", help=_COHORT)
    parser.add_argument("--samples", metavar="SHEET", required=True, help="a table with a sample or a patient column")


def _compact(parser: ArgumentParser) -> None:
    """Rewrite a cohort's small batches as large blocks, which take less disk and are quicker to read."""
    parser.add_argument("cohort", metavar="COHORT", help=_COHORT)


def _simulate(parser: ArgumentParser) -> None:
    """Write the files of simulated tumours, for trials and benchmarks."""
    parser.add_argument("out", metavar="DIR", help="where to write the files")
    parser.add_argument("--samples", metavar="N", type=int, help="samples (600)")
    parser.add_argument("--types", metavar="N", type=int, help="cancer types (6)")
    parser.add_argument("--burden", metavar="N", type=float, help="mean passenger mutations in a tumour (60)")
    parser.add_argument("--genes", metavar="N", type=int, help="also write expression of N genes, and normals (0)")
    parser.add_argument("--panel", action="store_true", help="sequence a panel of 400 genes, and not exomes")
    parser.add_argument("--seed", metavar="N", type=int, help="another seed gives other patients (0)")
    _overwrite_option(parser)


def _run(parser: ArgumentParser) -> None:
    """Run the steps of a job file, or those that an earlier run left unfinished."""
    _job_options(parser)
    _cluster_options(parser)


def _submit(parser: ArgumentParser) -> None:
    """Queue a job on a cluster, such as Slurm or Kubernetes, and return."""
    _job_options(parser)
    parser.add_argument("--dry-run", action="store_true", help="print the script or manifest, and queue nothing")
    _cluster_options(parser, profile_required=True)


def _job_options(parser: ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB.toml", help="a job file, which has a table of options for each step")
    parser.add_argument("--data", metavar="DIR", help="what the job's paths are relative to (its own folder)")
    parser.add_argument("--out", metavar="DIR", help="where to write (results/JOB)")
    _overwrite_option(parser)


def _results_options(parser: ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", required=True, help="where to write the results")
    _overwrite_option(parser)


def _overwrite_option(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace other results or files that are in the way")


def _cluster_options(parser: ArgumentParser, profile_required: bool = False) -> None:
    group = parser.add_argument_group("computing")
    where = "a profile" if profile_required else "local (the default), a scheduler's address, or a profile (TOML)"
    group.add_argument("--cluster", metavar="WHERE", required=profile_required, help=where)
    group.add_argument(
        "--workers", metavar="N", type=int, help="worker processes (the profile's number, or one for each core)"
    )
    group.add_argument("--seed", metavar="N", type=int, help="the seed of every random choice (0)")
