"""The kinds of plot, each from plain tables to SVG."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from cupdask.numerics.arrays import FloatArray
from cupdask.report.canvas import INK, RULE, SOFT, add_key, as_svg, colour, key_room, label, new_axes, room_for

_PANEL = 1.0, 0.9
_STEP = 1.16, 1.38  # from one panel to the next, in panels
_MOST_NUMBERS = 260


@as_svg
def lines(
    table: pd.DataFrame, group: str | None, x: str, y: str, *, log: str = "", guide: FloatArray | None = None
) -> Axes:
    """A line for each `group`. `log` names the logarithmic axes, and `guide` is (2, 2): the ends of a dashed line."""
    groups = dict(iter(table.groupby(group, sort=False))) if group else {"": table}
    axes = new_axes(3.3, 2.3, left=0.85 if "y" in log else 0.65, right=key_room(groups) if group else 0.2)
    if guide is not None:
        axes.plot(*guide.T, color=SOFT, lw=0.7, ls="--")
    for number, own in enumerate(groups.values()):
        axes.plot(
            own[x],
            own[y],
            color=colour(number),
            lw=1.4 if group else 0,
            marker="o" if len(own) <= 20 or not group else "",
            ms=3,
        )
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        if name in log:
            axes.set(**{f"{name}scale": "log"})
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if name == "x" else (1,)))
            axis.set_major_formatter("{x:,.0f}")
            axis.set_minor_locator(NullLocator())
    axes.set(xlabel=x.replace("_", " ").capitalize(), ylabel=y.replace("_", " ").capitalize())
    axes.grid(True)
    if group:
        add_key(axes, groups)
    return axes


@as_svg
def bars(table: pd.DataFrame, quantity: str) -> Axes:
    """A group of bars for each row, and a colour for each column."""
    n_rows, n_series = table.shape
    right = key_room(table.columns) if n_series > 1 else 0.2
    height = max(n_rows * (0.1 + 0.08 * n_series), 0.18 * n_series)
    axes = new_axes(2.8, height, left=room_for(table.index), right=right)
    thickness = 0.75 / n_series
    for number, values in enumerate(table.to_numpy(float).T):
        axes.barh(np.arange(n_rows) - 0.375 + thickness * (number + 0.5), values, thickness, color=colour(number))
    axes.set_yticks(range(n_rows), [label(name) for name in table.index])
    axes.set(ylim=(n_rows - 0.5, -0.5), xlabel=quantity)
    axes.tick_params("y", length=0)
    axes.grid(True, axis="x")
    if n_series > 1:
        add_key(axes, table.columns)
    return axes


@as_svg
def panels(
    curves: Mapping[str, Mapping[str, FloatArray]], legend: str, histograms: Mapping[str, FloatArray] | None = None
) -> Axes:
    """Small multiples on the unit square: for each title, named (n, 2) curves. One set of axes holds all, for speed."""
    series = list(dict.fromkeys(name for own in curves.values() for name in own))
    n_across = min(len(curves), 4 if len(curves) <= 12 else 6)
    n_down = math.ceil(len(curves) / n_across)
    extent = n_across * _STEP[0], n_down * _STEP[1]
    right = key_room(series) if len(series) > 1 else 0
    axes = new_axes(extent[0] * _PANEL[0], extent[1] * _PANEL[1], left=0.2, bottom=0.35, right=right, top=0)
    square, frames, columns = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]), [], []
    paths, colours = [], []
    for place, (title, own) in enumerate(curves.items()):
        corner = np.array([place % n_across, n_down - 1 - place // n_across]) * _STEP
        frames += [square + corner, np.array([(0.5, 0), (0.5, 1)]) + corner, np.array([(0, 0.5), (1, 0.5)]) + corner]
        paths += [points + corner for points in own.values()]
        colours += [colour(series.index(name)) for name in own]
        axes.text(corner[0], corner[1] + 1.06, label(title, 17), size=7.5)
        heights = histograms[title] if histograms else ()
        columns += [(square + np.array([at, 0])) * (1 / len(heights), high) + corner for at, high in enumerate(heights)]
    axes.add_collection(LineCollection(frames, colors=RULE, linewidths=0.6, clip_on=False))
    axes.add_collection(PolyCollection(columns, facecolors="#b9c6cf", linewidths=0))
    axes.add_collection(LineCollection(paths, colors=colours, linewidths=1.2, clip_on=False))
    for x, y, text in ((-0.07, -0.12, "0"), (0.95, -0.14, "1"), *([] if histograms else [(-0.1, 0.92, "1")])):
        axes.text(x, y, text, color=SOFT, size=7)
    axes.text(0, -0.32, legend, color=SOFT)
    axes.set(xlim=(0, extent[0]), ylim=(0, extent[1]))
    axes.set_axis_off()
    if len(series) > 1:
        add_key(axes, series)
    return axes


@as_svg
def heat_map(table: pd.DataFrame, quantity: str, numbers: np.ndarray | None = None, *, signed: bool) -> Axes:
    """`signed` values are red and blue about 0. A small map shows `numbers`, a text for each cell."""
    values, (n_rows, n_columns) = table.to_numpy(float), table.shape
    texts = {place: text for place, text in np.ndenumerate(numbers) if text} if numbers is not None else {}
    cell = 0.1 + 0.06 * max(map(len, texts.values()), default=0)
    numbered = 0 < len(texts) <= _MOST_NUMBERS and n_columns * cell <= 5
    width = max(1.6, min(n_columns * (max(cell, 0.25) if numbered else 0.2), max(5.0, n_columns * 0.13)))
    height = n_rows * (0.26 if n_rows <= 12 else 0.17 if numbered else 0.125)
    top = room_for(table.columns)
    axes = new_axes(width, height, left=room_for(table.index), bottom=0.6, right=0.2, top=top)
    largest = float(np.abs(np.nan_to_num(values)).max()) or 1.0
    scale, palette = (Normalize(-largest, largest), "RdBu_r") if signed else (Normalize(0, largest), "Blues")
    image = axes.imshow(values, palette, scale, aspect="auto", interpolation="none")
    for row, name in enumerate(table.index):
        axes.text(-0.5 - 0.05 * n_columns / width, row, label(name), ha="right", va="center", size=7.5)
    for column, name in enumerate(table.columns):
        axes.text(
            column,
            -0.5 - 0.05 * n_rows / height,
            label(name),
            rotation=90,
            rotation_mode="anchor",
            va="center",
            size=7.5,
        )
    for (row, column), text in texts.items() if numbered else ():
        ink = "white" if abs(values[row, column]) > 0.6 * largest else INK
        axes.text(column, row, text, ha="center", va="center", size=7, color=ink)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color=RULE)
    key = axes.inset_axes((0, -0.2 / height, 1, 0.08 / height))
    axes.figure.colorbar(image, key, orientation="horizontal", label=quantity, ticks=MaxNLocator(4))
    return axes
