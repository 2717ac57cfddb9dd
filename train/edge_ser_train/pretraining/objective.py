"""A student's losses on a batch of augmented crops."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_ser_train.pretraining.audio_bank import AudioBank
from edge_ser_train.pretraining.augmentation import BatchAugmenter
from edge_ser_train.pretraining.device import DEVICE, to_device
from edge_ser_train.pretraining.recording import Content
from edge_ser_train.pretraining.sampling import CropSampler
from edge_ser_train.pretraining.students import Student
from edge_ser_train.pretraining.teacher import TeacherTargets, centre_logits

_PAUSE_STEPS = 7  # Pauses this short are pooled too, as in the emotion head.
_FULL_WEIGHT_STEPS = 25  # A shorter crop says less of its clip's emotion.


def compute_pooling_mask(activity: Tensor) -> Tensor:
    """Return `(batch, steps)` of activity, dilated over short pauses."""
    return functional.max_pool1d(activity[:, None], _PAUSE_STEPS, 1, _PAUSE_STEPS // 2)[:, 0]


class Objective:
    """Draws crops from `bank`, and compares a student's outputs with `targets` and the labels.

    Attributes:
        corpus_offsets: Added to the logits in the label loss, and trained with the student.
    """

    def __init__(self, bank: AudioBank, targets: TeacherTargets) -> None:
        groups = [
            (bank.label >= 0, 0.39),
            ((bank.content == Content.SPEECH) & (bank.label < 0), 0.35),
            (bank.content == Content.VOCAL, 0.1),
            (bank.content == Content.NOISE, 0.16),
        ]
        self._bank, self._targets = bank, targets
        self._sampler, self._augmenter = CropSampler(bank, groups), BatchAugmenter(bank)
        self._label_mask = bank.get_label_mask(targets.logits.shape[1] - 1)
        self._clip_fields = [
            to_device(field)
            for field in (bank.content, bank.label, bank.corpus_index, bank.is_clean)
        ]
        self.corpus_offsets = nn.Parameter(torch.zeros(self._label_mask.shape, device=DEVICE))

    def compute_losses(self, student: Student, count: int, step_count: int) -> dict[str, Tensor]:
        """Return each loss, by name, on `count` new crops of `step_count` steps."""
        crops = self._sampler.draw_crops(count, step_count)
        content, labels, corpora, is_clean = (x[crops.clip_indices] for x in self._clip_fields)
        is_speech, activity = (
            content == Content.SPEECH,
            self._bank.activity[crops.rows] * crops.valid,
        )
        mask = compute_pooling_mask(activity) * crops.valid
        outputs = student(self._augmenter.apply(crops.samples, is_speech), mask)

        logits, clip_components, step_components = (x[crops.rows].float() for x in self._targets)
        pooling = (mask / mask.sum(1, keepdim=True).clamp(min=1))[:, None]
        speech_weights = is_speech * (mask.sum(1) / _FULL_WEIGHT_STEPS).clamp(max=1)
        # The stem also serves the sound head, so it learns the teacher's view of every sound.
        is_distilled = is_speech | (not student.encoder.has_attention)
        clip_weights = is_distilled * (mask.sum(1) / _FULL_WEIGHT_STEPS).clamp(max=1)
        clip_errors = (outputs.clip_components - (pooling @ clip_components)[:, 0]).square().mean(1)
        residuals = step_components - pooling @ step_components
        step_errors = 1 - functional.cosine_similarity(outputs.step_components, residuals, 2)

        is_present = torch.stack([is_speech, content <= Content.VOCAL], 1)[:, None]
        is_trusted = is_clean[:, None, None] | ~is_present | (crops.valid[..., None] == 0)
        activity_errors = functional.binary_cross_entropy_with_logits(
            outputs.activity, activity[..., None] * is_present, reduction="none"
        )
        # One confident step in a noise makes an event, and would vanish in the mean.
        false_alarms = functional.softplus(outputs.activity.amax(1, keepdim=True))
        return {
            "logit": _compute_logit_loss(outputs.logits, (pooling @ logits)[:, 0], speech_weights),
            "clip": _average(clip_errors, clip_weights),
            "step": _average(step_errors, crops.valid * is_distilled[:, None]),
            "label": self._compute_label_loss(outputs.logits, labels, corpora, speech_weights),
            "activity": _average(activity_errors, is_trusted),
            "false_alarm": _average(false_alarms, ~is_present),
        }

    def _compute_label_loss(
        self, logits: Tensor, labels: Tensor, corpora: Tensor, weights: Tensor
    ) -> Tensor:
        offsets = functional.one_hot(corpora, len(self._label_mask)).float() @ self.corpus_offsets
        shifted = (logits[:, :-1] + offsets).masked_fill(~self._label_mask[corpora], -30)
        errors = functional.cross_entropy(shifted, labels.clamp(min=0), reduction="none")
        return _average(errors, weights * (labels >= 0)) + 0.01 * self.corpus_offsets.square().sum()


def _compute_logit_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return the squared error, in units of the targets' spread within the batch."""
    targets = centre_logits(targets)
    mean = weights @ targets / (weights.sum() + 1e-6)
    variances = weights @ (targets - mean).square() / (weights.sum() + 1e-6) + 1e-4
    variances = torch.cat([variances[:-1].mean().expand(len(mean) - 1), variances[-1:] / 2])
    return _average(((logits - targets).square() / variances).mean(1), weights)


def _average(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1e-6)
