"""The settings of the distillation. The defaults are those of the shipped models."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TeacherConfig:
    repository: str = "openai/whisper-large-v3-turbo"
    layers: tuple[int, ...] = (14, 16, 18)
    l2_weight: float = 0.2
    invariance_weight: float = 0.5  # Of the emotion logits' variance on ordinary speech.
    clip_components: int = 192
    step_components: int = 120


@dataclass(frozen=True)
class StudentConfig:
    """A weight is that of the loss of the same name."""

    steps: int
    learning_rate: float
    batch_size: int = 512
    weight_decay: float = 0.1
    logit_weight: float = 1.0
    clip_weight: float = 1.5
    step_weight: float = 1.0
    label_weight: float = 0.3
    activity_weight: float = 0.5
    false_alarm_weight: float = 0.05
    seed: int = 0


@dataclass(frozen=True)
class DistillationConfig:
    teacher: TeacherConfig = TeacherConfig()
    stem_repository: str = "openai/whisper-tiny"
    stem: StudentConfig = StudentConfig(steps=3000, learning_rate=5e-4)
    fcnn: StudentConfig = StudentConfig(
        steps=12_000, learning_rate=3e-3, activity_weight=2.0, false_alarm_weight=0.3
    )
    # Durations in 64ths. Faster, a vocal burst resembles a scream; slower, a baby an adult.
    speech_stretches: tuple[int, ...] = (64, 52, 56, 60, 68, 72, 78)
    other_stretches: tuple[int, ...] = (64, 40, 52, 78, 96)
