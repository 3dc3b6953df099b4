from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull, Delaunay

from ddl_explore.figures import (
    cohort,
    labels,
    performance,
    phenotyping,
    segment_map,
    training,
    waveforms,
)
from ddl_explore.figures.style import PALETTE, label_colours, text
from ddl_explore.waveforms.episodes import episodes
from ddl_explore.waveforms.recordings import LazySamples

POINTS = np.random.default_rng(0).uniform(-1, 1, (3000, 2)).astype(np.float32)


@given(st.integers(0, 10_000))
def test_a_lasso_selects_exactly_the_points_inside(seed):
    corners = np.random.default_rng(seed).uniform(-1, 1, (8, 2))
    expected = np.flatnonzero(Delaunay(corners).find_simplex(POINTS) >= 0)
    found = segment_map.inside_polygon(POINTS, corners[ConvexHull(corners).vertices])
    assert found.tolist() == expected.tolist()


def test_a_concave_lasso_leaves_out_its_notch():
    corners = np.array([(-1, -1), (1, -1), (1, 0), (0, 0), (0, 1), (-1, 1)], float)
    assert (
        segment_map.inside_polygon(POINTS, corners).tolist()
        == np.flatnonzero(~(POINTS > 0).all(axis=1)).tolist()
    )


def test_an_ellipse_lies_two_standard_deviations_out(relabelling):
    clustering = relabelling.clustering
    outline = segment_map.ellipses(clustering)[:21] - clustering.means[0]
    distances = np.einsum("ni,ij,nj->n", outline, np.linalg.inv(clustering.covariances[0]), outline)
    np.testing.assert_allclose(distances, 4, rtol=1e-3)


def test_a_strip_of_a_day_reads_only_its_own_seconds(ecg):
    asked = []

    def read(start, stop):
        asked.append(stop - start)
        return np.arange(start, stop) / 250

    day = replace(ecg.records[0].channels[0], samples=LazySamples(250 * 86_400, read))
    trace = waveforms.strip(replace(ecg.records[0], channels=(day,)), 5000, 5010).data[0]
    assert asked == [2501]
    np.testing.assert_allclose(trace.y, trace.x, rtol=1e-6)


def test_every_figure_is_valid_plotly(study, examples, relabelling):
    segments, rows = relabelling.segments, np.arange(50)
    symbols, points = segments.index["symbol"], relabelling.embedding.points
    figures = [
        phenotyping.prototype_heatmap(study),
        phenotyping.prototype_heatmap(study, "lift"),
        *(draw(performance.scores_for(study)) for draw in performance.CURVES.values()),
        cohort.visits_per_patient(examples.cohort),
        cohort.commonest_codes(examples.cohort),
        cohort.patient_timeline(examples.cohort, 1),
        training.loss_curves(study.history),
        waveforms.denoising(segments, relabelling.encoding),
        waveforms.group_waveforms(segments, rows),
        waveforms.segment_overlay(segments, rows[:3], PALETTE),
        labels.timeline({"all": episodes(segments, symbols)}, label_colours("NLV")),
        labels.label_matrix(pd.crosstab(symbols, symbols), "a", "b"),
        segment_map.segment_map(
            points,
            relabelling.given.labels,
            "NLV",
            PALETTE[:3],
            clustering=relabelling.clustering,
            selected=rows,
        ),
    ]
    for figure in figures:
        assert len(go.Figure(figure.to_dict()).data) == len(figure.data) > 0


def test_users_text_is_not_html_in_a_figure():
    assert text('<a href="x">b</a>') == '&lt;a href="x"&gt;b&lt;/a&gt;'
