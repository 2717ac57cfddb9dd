"""The paper's claims and open ideas, each as a difference that is above 0 if it is true."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from edge_ser_train.studies.noise.published import WPCC_MEAN_ACCURACY
from edge_ser_train.studies.noise.results import Results, select_shared_folds

_CONFIDENCE = 0.95  # One-sided.
_SINGLE = "comb2+noise+attention"  # The paper's final model on EmoDB, at batch size 1.
_BATCHED = "paper-short"  # The ablation's next step. `paper` trains for longer.

# This project's own goals for accuracy in noise, on the random folds.
GOALS = {"paper": {"emodb": 72, "ravdess": 75}, "edge": {"emodb": 88, "ravdess": 90.5}}


@dataclass(frozen=True)
class Claim:
    """On EmoDB's folds: a metric summed over `added`, minus `subtracted`, plus `offset`."""

    text: str
    added: tuple[str, ...]
    subtracted: tuple[str, ...] = ()
    published: float | None = None
    metric: str = "noisy_f1"
    offset: float = 0


CLAIMS = (
    Claim("Magnitude beats phase", ("magnitude",), ("phase",)),
    Claim("MGD beats phase", ("mgd",), ("phase",)),
    Claim("Magnitude with MGD (comb2) beats magnitude", ("comb2",), ("magnitude",), 1),
    Claim("Side by side (comb2) beats channels (comb1)", ("comb2",), ("comb1",)),
    Claim("Noise in training helps comb2", ("comb2+noise",), ("comb2",), 10),
    Claim("Noise in training helps magnitude", ("magnitude+noise",), ("magnitude",), 2),
    Claim("Noise in training helps MGD", ("mgd+noise",), ("mgd",), 8),
    Claim(
        "It helps comb2 more than magnitude",
        ("comb2+noise", "magnitude"),
        ("comb2", "magnitude+noise"),
        8,
    ),
    Claim("Attention helps comb2", (_SINGLE,), ("comb2+noise",), 5),
    Claim("Attention helps MGD", ("mgd+noise+attention",), ("mgd+noise",), 3),
    Claim("comb2, noise and attention together beat magnitude", (_SINGLE,), ("magnitude",), 16),
    Claim("Cropped batches beat batch size 1", (_BATCHED,), (_SINGLE,), 3),
    Claim(
        "In white noise, batch size 1 is better", (_SINGLE,), (_BATCHED,), None, "white_accuracy"
    ),
    Claim(
        "In white noise, it beats W-WPCC", (_SINGLE,), (), 20, "white_accuracy", -WPCC_MEAN_ACCURACY
    ),
    Claim("A kettle's whistle is the hardest noise", (_SINGLE,), metric="f1_above_whistle"),
    Claim("Attention avoids silence", (), (_SINGLE,), None, "attention_on_silence", 100),
    Claim("Attention avoids corrupted patches", (), (_SINGLE,), None, "attention_on_patches", 100),
)
OPEN_IDEAS = (
    Claim("Real noise in training beats the paper's", ("real-noise",), (_SINGLE,)),
    Claim(
        "Attention gains more with real noise",
        ("real-noise", "no-attention"),
        ("real-noise-no-attention", _SINGLE),
    ),
    Claim(
        "With real noise, attention avoids patches more",
        (_SINGLE,),
        ("real-noise",),
        metric="attention_on_patches",
    ),
    Claim("Low attention predicts errors", ("paper",), metric="attention_auc", offset=-50),
    Claim("It does after real noise", ("real-noise",), metric="attention_auc", offset=-50),
)


@dataclass(frozen=True)
class Verdict:
    """Whether a claim held, with the mean difference and the t-test's margin."""

    outcome: str
    folds: int = 0
    difference: float | None = None
    margin: float | None = None


def evaluate_claim(claim: Claim, results: Results) -> Verdict:
    """Judge a claim by a one-sided t-test on its difference within each fold."""
    rows = [row for name in claim.added + claim.subtracted if (row := results.find_row(name))]
    signs = np.repeat([1, -1], [len(claim.added), len(claim.subtracted)])
    if len(rows) < len(signs) or not (values := select_shared_folds(rows, claim.metric)).size:
        return Verdict("not run")
    differences = signs @ values + claim.offset
    mean, folds = float(differences.mean()), len(differences)
    if folds == 1:
        return Verdict("unclear", folds, mean)
    margin = float(stats.t.ppf(_CONFIDENCE, folds - 1) * differences.std(ddof=1) / folds**0.5)
    outcome = "held" if mean > margin else "did not hold" if mean <= -margin else "unclear"
    return Verdict(outcome, folds, mean, margin)
