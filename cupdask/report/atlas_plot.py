"""A drawing of the atlas, with each centroid named."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from cupdask.numerics.arrays import FloatArray
from cupdask.report.canvas import SOFT, as_svg, colour, label, new_axes, room_for


@as_svg
def atlas(centroids: pd.DataFrame, samples: pd.DataFrame | None) -> Axes:
    """Both have a `name`, a `kind` (tumour or normal), `x` and `y`."""
    axes = new_axes(5.4, 4.6, left=0.3, bottom=0.3, right=0.6)
    types = pd.Index(centroids["name"][centroids["kind"] == "tumour"])
    for table, size, alpha, edge in ((samples, 7, 0.35, 0), (centroids, 40, 1, 0.6)):
        if table is None:
            continue
        for kind, own in table.groupby("kind"):
            tints = [colour(number) if number >= 0 else SOFT for number in types.get_indexer(own["name"])]
            style = {"c": tints, "marker": "o"} if kind == "tumour" else {"c": "#8795a1", "marker": "^"}
            axes.scatter(own["x"], own["y"], size, **style, alpha=alpha, edgecolors="white", linewidths=edge)
    axes.set(xticks=[], yticks=[], xlabel="First axis", ylabel="Second axis")
    axes.autoscale_view()
    points = axes.transData.transform(centroids[["x", "y"]].to_numpy()) * 72 / axes.figure.dpi
    names = [label(name, 24) for name in centroids["name"]]
    for centroid, name, offset in zip(centroids.itertuples(), names, _clear_of_each_other(points, names), strict=True):
        leader = {"arrowstyle": "-", "color": SOFT, "lw": 0.4, "shrinkA": 0, "relpos": (float(offset[0] < 0), 0.5)}
        face: dict[str, Any] = {"weight": "bold"} if centroid.kind == "tumour" else {"style": "italic", "color": SOFT}
        axes.annotate(
            name,
            (centroid.x, centroid.y),
            offset,
            textcoords="offset points",
            size=7,
            va="center",
            arrowprops=leader if offset[1] else None,
            **face,
        )
    return axes


def _clear_of_each_other(points: FloatArray, names: Sequence[str]) -> list[tuple[float, float]]:
    """For each label, the nearest offset in points at which it covers no earlier label and no marker."""
    taken, offsets = [(x - 3, x + 3, y) for x, y in points], []
    for (x, y), name in zip(points, names, strict=True):
        width = 72 * (room_for([name]) - 0.2)
        options = [(dx, dy * sign) for dy in range(0, 200, 4) for sign in (1, -1) for dx in (5.0, -5 - width)]
        free = (
            (dx, dy)
            for dx, dy in options
            if all(x + dx > right or x + dx + width < left or abs(y + dy - level) > 7.5 for left, right, level in taken)
        )
        dx, dy = next(free, options[0])
        taken.append((x + dx, x + dx + width, y + dy))
        offsets.append((dx, float(dy)))
    return offsets
