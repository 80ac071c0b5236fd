"""What each paper claims, the ablations that test it, and the rule that gives a verdict."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

NO_LOSS = 1.02  # "at no cost in accuracy" allows this ratio of errors


class Ablation(NamedTuple):
    name: str  # of its folder
    settings: str
    title: str
    published: float | None = None  # the paper's error for the same thing


class Claim(NamedTuple):
    """The `measure` of one ablation, over that of its `rival`, is under `bound`."""

    text: str
    ablation: str
    rival: str
    bound: float = 1.0
    published: float | None = None  # the paper's own ratio
    measure: str = "error"  # or time, or the last stage's validation error by a routing
    rival_measure: str | None = None  # if it is another


class Paper(NamedTuple):
    """The first ablation is the baseline."""

    title: str
    train: str
    tests: tuple[str, ...]
    normaliser: str
    ablations: tuple[Ablation, ...]
    claims: tuple[Claim, ...]


def ratio_interval(ours: Sequence[float], rival: Sequence[float]) -> tuple[float, float, float]:
    """The ratio of geometric means, and its 95 % interval from a t-test on the logarithms.

    The test is paired, because runs of one seed share their split of the photos, and their race.
    """
    logs = np.log(ours), np.log(rival)
    low, high = stats.ttest_rel(*logs).confidence_interval()
    return float(np.exp(logs[0].mean() - logs[1].mean())), float(np.exp(low)), float(np.exp(high))


def verdict(low: float, high: float, bound: float) -> str:
    return "held" if high < bound else "failed" if low > bound else "undecided"


GNF = Paper(
    "GNF",
    "300w/train.json",
    ("300w/common.json", "300w/challenging.json"),
    "inter-ocular",
    (
        Ablation("gnf", "experiment=gnf_reduced", "The baseline"),
        Ablation("parametric", "experiment=gnf_parametric", "The last stage is parametric too"),
        Ablation("dense", "experiment=gnf_dense", "The projection is dense"),
        Ablation("soft", "experiment=gnf_soft", "The forests are not annealed"),
        Ablation("constant", "experiment=gnf_constant", "Constant leaves, and no linear path"),
        Ablation(
            "paper_form", "experiment=gnf_constant model.anneal=false", "The last two together"
        ),
        Ablation("perceptron", "experiment=gnf_perceptron", "No forest"),
        Ablation("inner", "experiment=gnf_51_points", "51 points, in training and in the test"),
    ),
    (
        Claim("An explicit last stage has less error", "gnf", "parametric"),
        Claim("A sparse projection costs no accuracy", "gnf", "dense", NO_LOSS),
        Claim("A sparse projection is faster", "gnf", "dense", measure="time"),
        Claim(
            "Greedy paths cost no accuracy",
            "paper_form",
            "paper_form",
            NO_LOSS,
            None,
            "greedy",
            "soft",
        ),
        Claim("Ours: learned leaves and a linear path have less error", "gnf", "constant"),
        Claim("Ours: a forest has less error than a perceptron", "gnf", "perceptron"),
    ),
)

_DOMAINS, _COMPOSITION = "experiment=ccl_domains model.domains", "experiment=ccl_composition"
_UNFOLLOWED = f"{_COMPOSITION} model.followed=0"
_UPRIGHT = "augment.rolled=0"  # with no domains for them, rolled starts raise the error on AFLW
CCL = Paper(
    "CCL",
    "aflw/train.json",
    ("aflw/test.json",),
    "box",
    (
        Ablation("ccl", "experiment=ccl_reduced", "The baseline: 16 domains, and the QP"),
        Ablation("domains1", f"{_DOMAINS}=1 {_UPRIGHT}", "1 domain", 3.73),
        Ablation("domains4", f"{_DOMAINS}=4 {_UPRIGHT}", "4 domains", 3.17),
        Ablation("domains64", f"{_DOMAINS}=64", "64 domains", 2.69),
        Ablation(
            "grown",
            f"{_UNFOLLOWED} model.composition=grown",
            "The paper's composition: a grown forest",
            2.72,
        ),
        Ablation(
            "posterior",
            f"{_UNFOLLOWED} model.composition=posterior model.exclusion=false",
            "That forest, grown as a classifier",
            4.02,
        ),
        Ablation("softmax", f"{_COMPOSITION} model.composition=softmax", "A softmax for the QP"),
        Ablation(
            "classifier",
            f"{_COMPOSITION} model.composition=classifier",
            "That softmax, trained as a classifier",
        ),
        Ablation("no_visibility", "experiment=ccl_no_visibility", "No visibility", 3.78),
        Ablation("no_exclusion", "experiment=ccl_no_exclusion", "No exclusion"),
        Ablation("shared", "experiment=ccl_reduced model.own_forests=false", "Shared forests"),
        Ablation("apart", "experiment=ccl_reduced model.overlap=1 model.followed=0", "No overlap"),
        Ablation(
            "upright", f"experiment=ccl_reduced model.roll=false {_UPRIGHT}", "No domains for roll"
        ),
        Ablation("multi_view", "experiment=ccl_multi_view", "Three views, by true yaw", 3.07),
        Ablation(
            "views_share",
            "experiment=ccl_multi_view model.samples=8000",
            "Those views, with a third of the samples each",
        ),
        Ablation("frontal", "experiment=ccl_frontal", "Frontal faces alone"),
    ),
    (
        Claim("4 domains have less error than 1", "domains4", "domains1", published=3.17 / 3.73),
        Claim("16 domains have less error than 1", "ccl", "domains1", published=2.72 / 3.73),
        Claim("The same, with the paper's composition", "grown", "domains1", published=2.72 / 3.73),
        Claim("16 domains have less error than 4", "ccl", "domains4", published=2.72 / 3.17),
        Claim("16 domains are as good as 64", "ccl", "domains64", NO_LOSS),
        Claim(
            "Splits for shape beat splits for class", "grown", "posterior", published=2.72 / 4.02
        ),
        Claim("Visibility features lower the error", "ccl", "no_visibility", published=2.72 / 3.78),
        Claim("Domains beat views chosen by true yaw", "ccl", "views_share", published=2.72 / 3.07),
        Claim("Exclusion costs no accuracy", "ccl", "no_exclusion", NO_LOSS),
        Claim("Exclusion is faster", "ccl", "no_exclusion", published=90 / 350, measure="time"),
        Claim("Ours: the QP beats the grown forest", "ccl", "grown"),
        Claim("Ours: the QP beats a softmax", "ccl", "softmax"),
        Claim("Ours: the QP beats a trained classifier", "ccl", "classifier"),
        Claim("Ours: a domain's own forests beat shared ones", "ccl", "shared"),
        Claim("Ours: domains that overlap beat those that do not", "ccl", "apart"),
        Claim("Ours: domains for roll cost no accuracy", "ccl", "upright", NO_LOSS),
    ),
)
