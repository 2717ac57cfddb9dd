"""The distillation: one teacher, and a training loop for each student."""

import functools
import logging
from collections.abc import Sequence

import torch
from torch import Tensor

from edge_ser_train.pretraining.audio_bank import AudioBank
from edge_ser_train.pretraining.config import DistillationConfig, StudentConfig
from edge_ser_train.pretraining.device import DEVICE, IS_CUDA, capture_graph, to_device
from edge_ser_train.pretraining.muon import BatchedMuon
from edge_ser_train.pretraining.objective import Objective
from edge_ser_train.pretraining.recording import Recording
from edge_ser_train.pretraining.students import FcnnEncoder, StemEncoder, Student
from edge_ser_train.pretraining.teacher import Teacher, TeacherTargets
from edge_ser_train.pretraining.whisper import download_encoder_weights

log = logging.getLogger(__name__)

# The crop lengths, in steps of 40 ms, which take turns. The shortest is a bare word.
_CROP_STEPS = 40, 64, 88, 10, 64, 120
_HEAD_LEARNING_RATE = 2e-3
_WARM_UP_STEPS = 120
_DECAY_FRACTION = 0.7
_LOG_COUNT = 4


def distil_networks(
    recordings: Sequence[Recording], label_count: int, config: DistillationConfig
) -> dict[str, Student]:
    """Train both students from step 0, and return them as `stem` and `fcnn`."""
    torch.manual_seed(0)
    bank = AudioBank(recordings, config.speech_stretches, config.other_stretches)
    teacher_weights = download_encoder_weights(config.teacher.repository)
    targets = Teacher(bank, teacher_weights, label_count, config.teacher).compute_targets(bank)
    stem = StemEncoder(download_encoder_weights(config.stem_repository))
    return {
        "stem": train_student(stem, bank, targets, config.stem),
        "fcnn": train_student(FcnnEncoder(), bank, targets, config.fcnn),
    }


def train_student(
    encoder: StemEncoder | FcnnEncoder,
    bank: AudioBank,
    targets: TeacherTargets,
    config: StudentConfig,
) -> Student:
    """Train `encoder` with new heads.

    Raises:
        FloatingPointError: A loss is not finite.
    """
    torch.manual_seed(config.seed)
    student = Student(encoder, [target.shape[1] for target in targets]).to(DEVICE)
    objective = Objective(bank, targets)
    matrices = [p for p in encoder.parameters() if p.ndim > 1 and p.shape[1] > 2]
    vectors = [p for p in encoder.parameters() if p.ndim == 1 or p.shape[1] <= 2]
    heads = [p for name, p in student.named_parameters() if not name.startswith("encoder")]
    encoder_rate, head_rate = to_device(0.0), to_device(0.0)
    muon = BatchedMuon(matrices, encoder_rate, config.weight_decay)
    adam = torch.optim.AdamW(
        [
            {"params": vectors, "lr": encoder_rate},
            {"params": [*heads, objective.corpus_offsets], "lr": head_rate},
        ],
        betas=(0.9, 0.98), fused=IS_CUDA, capturable=IS_CUDA,
    )  # fmt: skip
    losses_by_length: dict[int, dict[str, Tensor]] = {}

    def train_batch(step_count: int) -> None:
        losses = objective.compute_losses(student, config.batch_size, step_count)
        weighted = [getattr(config, f"{name}_weight") * loss for name, loss in losses.items()]
        torch.stack(weighted).sum().backward()
        muon.step()
        adam.step()
        student.zero_grad()
        adam.zero_grad()
        losses_by_length[step_count] = {name: loss.detach() for name, loss in losses.items()}

    graphs = {n: capture_graph(functools.partial(train_batch, n)) for n in sorted({*_CROP_STEPS})}
    for step in range(1, config.steps + 1):
        decay = (1 - step / config.steps) / _DECAY_FRACTION + 0.003
        factor = min(step / _WARM_UP_STEPS, 1, decay)
        encoder_rate.fill_(factor * config.learning_rate)
        head_rate.fill_(factor * _HEAD_LEARNING_RATE)
        step_count = _CROP_STEPS[(step - config.steps + 1) % len(_CROP_STEPS)]
        graphs[step_count]()
        if (config.steps - step) % max(1, config.steps // _LOG_COUNT) == 0:
            _log_losses(step, losses_by_length[step_count])
    return student.eval()


def _log_losses(step: int, losses: dict[str, Tensor]) -> None:
    text = ", ".join(f"{name} {loss.item():.3f}" for name, loss in losses.items())
    if not all(loss.isfinite() for loss in losses.values()):
        raise FloatingPointError(f"a loss is not finite at step {step}: {text}")
    log.info("step %d: %s", step, text)
