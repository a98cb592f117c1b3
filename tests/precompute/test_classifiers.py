"""The descriptors' kernels, and what learns from them."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from precompute.opponent import descriptor
from precompute.opponent.descriptors import classifier
from precompute.opponent.descriptors.kernel import RIDGES, Chi2, Kernel
from tests.precompute.test_descriptors import stripes


def test_kernels_take_their_scale_from_training_images_only():
    random = np.random.default_rng(0)
    train, test = random.random((6, 5)), random.random((3, 5))
    z = (test - train.mean(0)) / train.std(0), (train - train.mean(0)) / train.std(0)

    tuned = [np.exp(-2 * (own / np.median(train, 0)) ** 2) for own in (test, train)]
    tuned = [(own - tuned[1].mean(0)) / tuned[1].std(0) for own in tuned]

    def chi2(a, b):
        return ((a[:, None] - b) ** 2 / (a[:, None] + b)).sum(2)

    expected = {
        "linear": z[0] @ z[1].T,
        "tuned": tuned[0] @ tuned[1].T / 5,
        "rbf": np.exp(-cdist(*z, "sqeuclidean") / 5),
    }
    for kind, values in expected.items():
        np.testing.assert_allclose(Kernel(kind).fit(train).transform(test), values)
    alone = np.exp(-chi2(test, train) / chi2(train, train).mean())
    np.testing.assert_allclose(Chi2().fit(train).transform(test), alone)
    other = np.exp(-chi2(test**3, train**3) / chi2(train**3, train**3).mean())
    both = Chi2(2).fit(np.c_[train, 9 * train**3]).transform(np.c_[test, 9 * test**3])
    np.testing.assert_allclose(both, np.sqrt(alone * other))


@pytest.mark.parametrize("kind", ["linear", "rbf"])
@pytest.mark.parametrize(("telling", "weight"), [(slice(0, 200), 0.7), (slice(200, 300), 0.3)])
def test_of_two_fused_parts_the_telling_one_weighs_more(kind, telling, weight):
    labels = np.arange(60) % 2
    features = np.random.default_rng(0).normal(size=(60, 300))
    features[:, telling] += 0.3 * labels[:, None]
    assert (Kernel(kind, 2 / 3).fit(features, labels).weight_ - 0.5) / (weight - 0.5) > 0.99


def test_fused_parts_count_equally_whatever_their_lengths():
    features = np.random.default_rng(0).normal(size=(9, 30))
    so, do = (Kernel().fit_transform(part) / part.shape[1] for part in np.hsplit(features, [20]))
    np.testing.assert_allclose(Kernel(first=2 / 3).fit_transform(features) / 30, (so + do) / 2)


def test_the_first_share_of_a_fused_descriptor_is_its_so_part():
    for name in ("sodo-gist", "sodo-hmax"):
        lengths = [len(part.fit_transform([stripes(0, True)])[0]) for _, part in descriptor(name).transformer_list]
        assert classifier(name)[0].first == lengths[0] / sum(lengths)


def test_ridge_is_least_squares_for_each_class_with_the_penalty_that_predicts_best():
    random, labels = np.random.default_rng(0), np.arange(24) % 3
    features = random.normal(size=(30, 40)) + np.r_[labels, [0] * 6][:, None] * random.normal(size=40)
    z = features / 40**0.5
    fitted = classifier("so-hmax")[1].fit(z[:24] @ z[:24].T, labels)
    targets = 2.0 * (labels[:, None] == np.arange(3)) - 1

    def predict(known, wanted, penalty):
        x, y = z[known] - z[known].mean(0), targets[known]
        return (z[wanted] - z[known].mean(0)) @ np.linalg.solve(x.T @ x + penalty * np.eye(40), x.T @ y) + y.mean(0)

    def error(penalty):
        return sum(((predict(np.delete(np.arange(24), i), i, penalty) - targets[i]) ** 2).sum() for i in range(24))

    expected = predict(np.arange(24), np.arange(24, 30), min(RIDGES, key=error))
    np.testing.assert_allclose(fitted.decision_function(z[24:] @ z[:24].T), expected, atol=1e-6)
