"""A patient's two plots. Templates draw them, since matplotlib would take ten times as long as the rest of the page."""

from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
from markupsafe import Markup

from cupdask.explanation.patient import Spectrum
from cupdask.modalities.dna.features.segment_profile import BUILDS
from cupdask.readers.genome.variants import NUCLEAR_CHROMOSOMES, chromosome_length
from cupdask.readers.segments.scale import FOCAL_RATIO
from cupdask.readers.vocabulary import SUBSTITUTIONS
from cupdask.report.pages import render

_COLOURS = ("#1ebff0", "#222222", "#e62725", "#b5b5b5", "#8fc24f", "#e9b3b0")  # as spectra are always drawn
_AUTOSOMES = pd.Index(NUCLEAR_CHROMOSOMES[:22])  # callers centre X and Y in different ways
_WIDTH = 400
_WIDEST_RATIO = 2
_HEIGHT_OF_RATIO = 20


def spectrum_drawing(spectrum: Spectrum) -> dict[str, Any]:
    """The bars of a spectrum, and its counts by class."""
    counts = spectrum.counts.astype(int).reshape(len(SUBSTITUTIONS), -1)
    groups = list(zip(SUBSTITUTIONS, _COLOURS, counts.tolist(), strict=True))
    svg = render("spectrum.svg", groups=groups, highest=max(int(counts.max()), 1))
    return _embedded(svg) | {"groups": groups, "total": int(counts.sum())}


def copy_number_drawing(segments: pd.DataFrame, build: str | None) -> dict[str, Any] | None:
    """One sample's log2 ratios along the autosomes, less their median. A focal change shows, however short it is."""
    lengths = np.array([chromosome_length(build if build in BUILDS else BUILDS[0], name) for name in _AUTOSOMES])
    edges, numbers = (
        np.append(0, np.cumsum(lengths)) * _WIDTH / lengths.sum(),
        _AUTOSOMES.get_indexer(segments["chromosome"]),
    )
    segments, numbers = segments[numbers >= 0], numbers[numbers >= 0]
    if segments.empty:
        return None
    starts, ends = (
        edges[numbers] + np.minimum(segments[limit].to_numpy(), lengths[numbers]) * _WIDTH / lengths.sum()
        for limit in ("start", "end")
    )
    order, ratios = np.argsort(starts), segments["log_ratio"].to_numpy(float).clip(-10, 10)
    middles = np.arange(_WIDTH) + 0.5
    at = order[(np.searchsorted(starts[order], middles) - 1).clip(0)]
    is_covered = (starts[at] <= middles) & (middles <= ends[at])
    ratios -= np.median(ratios[at[is_covered]]) if is_covered.any() else 0
    shown = np.where(is_covered, ratios[at], 0)
    for segment in sorted(np.flatnonzero(np.abs(ratios) > FOCAL_RATIO), key=lambda one: abs(ratios[one])):
        shown[min(int((starts[segment] + ends[segment]) / 2), _WIDTH - 1)] = ratios[segment]
    heights = (shown.clip(-_WIDEST_RATIO, _WIDEST_RATIO) * _HEIGHT_OF_RATIO).round().astype(int)
    chromosomes = list(zip(_AUTOSOMES, edges[:-1].round(1), np.diff(edges).round(1), strict=True))
    outlines = {"gains": _outline(heights.clip(0)), "losses": _outline(heights.clip(None, 0))}
    return _embedded(render("copy_number.svg", chromosomes=chromosomes, **outlines))


def _outline(heights: np.ndarray) -> str:
    """An SVG path around bars of width 1."""
    steps = np.flatnonzero(np.diff(heights, prepend=0))
    return "M0 0" + "".join(f"H{place}V{-heights[place]}" for place in steps) + f"H{len(heights)}V0z"


def _embedded(svg: str) -> dict[str, Any]:
    return {"svg": Markup(svg), "link": "data:image/svg+xml," + quote(svg, safe=" =/:,.'")}
