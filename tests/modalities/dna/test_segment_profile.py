from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest

from cupdask.errors import InputError
from cupdask.modalities.dna.features.copy_number import estimated_segments
from cupdask.modalities.dna.features.segment_profile import BUILDS, REGIONS, autosomal_arms, segment_profile

pytestmark = pytest.mark.filterwarnings("error")
ARM_OF_REGION = np.array([region.arm for region in REGIONS])


def table(*lines):
    return pd.DataFrame(lines, columns=["row", "chromosome", "start", "end", "log_ratio"])


def whole_arms(changes, build="GRCh37", row=0, level=0.0):
    arms = autosomal_arms(build)
    return table(*((row, arm.chromosome, arm.start, arm.end, level + changes.get(arm.name, 0)) for arm in arms))


def places(*lines):
    return pd.DataFrame(lines, columns=["chromosome", "start", "end"])


def test_the_arms_hold_known_genes_and_regions_are_named():
    myc = {"GRCh37": 128_748_315, "GRCh38": 127_735_434}
    for build in BUILDS:
        arms = autosomal_arms(build)
        assert [arm.name for arm in arms if arm.chromosome == "8" and arm.start <= myc[build] <= arm.end] == ["8q"]
        assert len(arms) == 39
    assert [str(region) for region in REGIONS if region.arm in ("8q", "18p")] == [
        *(f"8q, part {part} of 6" for part in range(1, 7)),
        "18p",
    ]


@pytest.mark.parametrize("build", BUILDS)
def test_a_gained_and_a_lost_arm_show_on_either_build_whatever_the_baseline(build):
    profile = segment_profile(whole_arms({"8q": 0.5, "3p": -0.4}, build, level=0.3), 1, build)
    gained, lost = ARM_OF_REGION == "8q", ARM_OF_REGION == "3p"
    amplitude = np.sqrt(0.25 * gained.mean() + 0.16 * lost.mean())
    np.testing.assert_allclose(profile.regions[0], np.tanh((0.5 * gained - 0.4 * lost) / (amplitude + 0.08)), atol=1e-5)
    summary = np.ravel([profile.amplitude, profile.altered, profile.steps, profile.covered])
    np.testing.assert_allclose(summary, [amplitude, (gained | lost).mean(), 2, 1], atol=1e-5)


def test_what_no_segment_covers_is_unmeasured():
    segments = table((1, "8", 1, 40_000_000, 0.0), (1, "8", 60_000_000, 10**10, 1.0), (2, "X", 1, 10**8, 1.0))
    profile = segment_profile(segments, 3, "GRCh37", places(("9", 100, 200)))
    assert set(ARM_OF_REGION[np.isfinite(profile.regions[1])]) == {"8p", "8q"}
    np.testing.assert_allclose(profile.covered, [0, 126 / 2800, 0], atol=0.003)
    np.testing.assert_array_equal(profile.steps, [np.nan, 1, np.nan])
    assert np.isnan(profile.regions[[0, 2]]).all()
    assert np.isnan([profile.amplitude[0], profile.altered[0], *profile.gene_ratios[:, 0]]).all()
    assert segment_profile(table(), 2, "GRCh38", places()).covered.tolist() == [0, 0]


def test_a_gene_takes_the_most_extreme_segment_that_touches_it():
    focal = table((0, "9", 500, 600, -np.inf), (0, "7", 1000, 2000, 2.2), (0, "GL000220.1", 1, 900, 3.0))
    genes = places(("9", 100, 900), ("9", 200, 300), ("7", 2000, 2500), ("7", 2001, 2500), ("", 1, 900))
    profile = segment_profile(pd.concat([whole_arms({}, level=0.2), focal]), 1, "GRCh37", genes)
    np.testing.assert_allclose(profile.gene_ratios, [[-10.2, 0, 2, 0, np.nan]], atol=1e-5)


def test_a_single_x_is_no_deletion_but_an_amplified_gene_on_it_shows():
    x = table((0, "X", 1, 66e6, -1.0), (0, "X", 66e6 + 1, 67e6, 1.5), (0, "X", 67e6 + 1, 155e6, -1.0))
    segments = pd.concat([whole_arms({}), x, table((0, "Y", 1, 5e7, -4.0))])
    profile = segment_profile(segments, 1, "GRCh37", places(("X", 66.7e6, 66.9e6), ("X", 77e6, 78e6), ("Y", 1, 9)))
    np.testing.assert_array_equal(profile.gene_ratios, [[2.5, 0, np.nan]])
    assert profile.amplitude == 0


def test_a_profile_depends_on_neither_other_samples_nor_the_order_or_cutting_of_segments():
    own, genes = whole_arms({"1q": 0.6, "17p": -0.5}), places(("17", 7_565_097, 7_590_856))
    middles = (own["start"] + own["end"]) // 2
    cut = pd.concat([own.assign(end=middles), own.assign(start=middles), own.assign(log_ratio=np.nan)]).assign(row=1)
    mixed = pd.concat([cut, whole_arms({"5q": 3})]).sample(frac=1, random_state=0).astype({"chromosome": "category"})
    alone, together = segment_profile(own, 1, "GRCh37", genes), segment_profile(mixed, 2, "GRCh37", genes)
    for expected, found in zip(astuple(alone), astuple(together), strict=True):
        np.testing.assert_array_equal(found[1], expected[0])
        assert found.dtype == np.float32


def test_another_build_is_refused():
    with pytest.raises(InputError, match="GRCh37 or GRCh38, but these are on CHM13"):
        segment_profile(table(), 1, "CHM13")


def test_a_gene_reaches_half_way_to_its_measured_neighbours_and_is_deep_only_within_itself():
    genes = np.array([[0, 900, 1100], [0, 90, 110], [0, 490, 510], [1, 40, 60], [-1, -1, -1]])
    states = np.array([[2, -1, 0, np.nan, 1], [0, 1, np.nan, -1, 1]])
    assert estimated_segments(states, genes, "GRCh37").to_numpy().tolist() == [
        [0, "1", 1, 299, -0.35],
        [0, "1", 300, 749, 0],
        [0, "1", 750, 249_250_621, 0.35],
        [1, "1", 1, 549, 0.35],
        [1, "1", 550, 249_250_621, 0],
        [1, "2", 1, 243_199_373, -0.35],
        [0, "1", 900, 1100, 1.2],
    ]
