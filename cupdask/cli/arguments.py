"""The command line's grammar. An option that is not given is left out, so defaults live with the functions."""

from argparse import SUPPRESS, Action, ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any, NoReturn

from cupdask import __version__
from cupdask.errors import InputError

_MODELS = (
    "hidden-genome (the default), gene-lasso, gene-forest, recorded-variants, locup, ridge, xgboost, "
    "svm-linear, svm-rbf, knn or logistic"
)


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, argument_default=SUPPRESS, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


class _Setting(Action):
    def __call__(self, parser: ArgumentParser, namespace: Namespace, text: Any, option: str | None = None) -> None:
        key, equals, value = text.partition("=")
        if not equals:
            parser.error(f"--set takes KEY=VALUE, not {text!r}")
        vars(namespace).setdefault(self.dest, {})[key.strip()] = value.strip()


def parse(arguments: Sequence[str] | None) -> dict[str, Any]:
    parser = _Parser(
        prog="cupdask",
        description="Name a tumour's tissue of origin from its mutations or gene expression. For research use.",
    )
    parser.add_argument("--version", action="version", version=f"cupdask {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for add_options in (_demo, _ingest, _info, _evaluate, _train, _predict, _simulate, _run):
        summary = add_options.__doc__
        add_options(commands.add_parser(add_options.__name__[1:], help=summary, description=summary))
    return vars(parser.parse_args(arguments))


def _demo(parser: ArgumentParser) -> None:
    """Run the main job on a small simulated cohort."""
    parser.add_argument("--out", metavar="DIR", help="where to write (results/demo)")
    _cluster_options(parser)


def _ingest(parser: ArgumentParser) -> None:
    """Add samples to a cohort, which is made if need be."""
    parser.add_argument("cohort", metavar="COHORT", help="a folder or URL, such as study.zarr")
    _input_options(parser)
    _cluster_options(parser)


def _info(parser: ArgumentParser) -> None:
    """Describe a cohort or a model."""
    parser.add_argument("path", metavar="COHORT|MODEL")
    parser.add_argument("--json", action="store_true", help="print JSON")


def _evaluate(parser: ArgumentParser) -> None:
    """Cross-validate models on a cohort, keeping patients whole."""
    parser.add_argument("cohort", metavar="COHORT")
    parser.add_argument("--out", metavar="DIR", required=True, help="where to write the results")
    parser.add_argument("--model", metavar="NAME", action="append", help=f"{_MODELS}; may be repeated")
    parser.add_argument("--folds", metavar="N", type=int, help="outer folds (5)")
    parser.add_argument("--repeats", metavar="N", type=int, help="repeats with other folds (1)")
    parser.add_argument(
        "--hold-out", action="store_true", help="one 4:1 split (1:1 for a large class) in place of folds"
    )
    _learning_options(parser)
    _cluster_options(parser)


def _train(parser: ArgumentParser) -> None:
    """Train a model on a cohort's labelled samples."""
    parser.add_argument("cohort", metavar="COHORT")
    parser.add_argument("--out", metavar="MODEL", required=True, help="the folder to save it in")
    parser.add_argument("--model", metavar="NAME", help=_MODELS)
    parser.add_argument("--overwrite", action="store_true", help="replace a model that is already there")
    _learning_options(parser)
    _cluster_options(parser)


def _predict(parser: ArgumentParser) -> None:
    """Name the tissue of origin of a cohort's samples, or of those in files."""
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("cohort", metavar="COHORT", nargs="?", help="in place of input files")
    parser.add_argument("--out", metavar="DIR", required=True, help="where to write the results")
    _input_options(parser)
    _cluster_options(parser)


def _simulate(parser: ArgumentParser) -> None:
    """Write a simulated cohort, for trials and benchmarks."""
    parser.add_argument("out", metavar="DIR")
    parser.add_argument("--samples", metavar="N", type=int, help="samples (600)")
    parser.add_argument("--types", metavar="N", type=int, help="cancer types (6)")
    parser.add_argument("--burden", metavar="N", type=float, help="mean passenger mutations in a tumour (60)")
    parser.add_argument("--genes", metavar="N", type=int, help="also write expression of N genes, and normals (0)")
    parser.add_argument("--seed", metavar="N", type=int, help="another seed gives other patients (0)")


def _run(parser: ArgumentParser) -> None:
    """Run the steps of a job file, or those that an earlier run left unfinished."""
    parser.add_argument("job", metavar="JOB.toml")
    parser.add_argument("--data", metavar="DIR", help="what the job's paths are relative to (its own folder)")
    parser.add_argument("--out", metavar="DIR", help="where to write (results/JOB)")
    _cluster_options(parser)


def _input_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("inputs", "A PATH is a file, a folder or a glob.")
    group.add_argument("--samples", metavar="SHEET", help="the sample sheet; without it, all samples in the files")
    for option, what in {
        "mutations": "MAF files",
        "spectra": "SBS-96 or ID-83 count tables",
        "expression": "tables of genes by samples, on any scale",
    }.items():
        group.add_argument(f"--{option}", metavar="PATH", nargs="+", action="extend", help=what)
    group.add_argument("--reference", metavar="FASTA", help="a FASTA or 2bit genome, for trinucleotide contexts")


def _learning_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("learning")
    group.add_argument("--gene-list", metavar="FILE", help="genes to use as meta-features (else they are screened)")
    group.add_argument("--normal-tissues", metavar="TABLE", help="expression of normal tissues that the cohort lacks")
    group.add_argument("--label-map", metavar="FILE", help="two columns: a cancer type, and its new name")
    group.add_argument(
        "--min-class-size", metavar="N", type=int, help="pool types with fewer patients into 'other' (10)"
    )
    group.add_argument("--set", metavar="KEY=VALUE", action=_Setting, help="a model's setting; may be repeated")


def _cluster_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("computing")
    group.add_argument("--cluster", metavar="WHERE", help="local (the default) or a scheduler's address")
    group.add_argument("--workers", metavar="N", type=int, help="worker processes (one for each core)")
    group.add_argument("--seed", metavar="N", type=int, help="the seed of every random choice (0)")
