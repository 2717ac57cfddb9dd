"""A small architecture search, in place of the paper's AutoKeras step."""

from collections.abc import Callable
from dataclasses import dataclass

from edge_ser_train.recipe import Recipe
from edge_ser_train.studies.noise.plan import Search, apply_choices


@dataclass(frozen=True)
class Trial:
    """One architecture that the search tried."""

    choices: dict[str, str]
    validation_score: float


def search_architectures(
    recipe: Recipe, search: Search, score: Callable[[Recipe, int], float]
) -> list[Trial]:
    """Run the search, and return its distinct trials, the best first.

    `score` gets a trial's recipe and number. The sampler is seeded, so a resumed run replays it.
    """
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=recipe.seed, n_startup_trials=search.trials // 2)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    trials: dict[tuple[str, ...], Trial] = {}
    for number in range(search.trials):
        optuna_trial = study.ask()
        choices = {
            key: optuna_trial.suggest_categorical(key, v) for key, v in search.choices.items()
        }
        if (values := tuple(choices.values())) not in trials:
            short_recipe = apply_choices(
                recipe, choices | {"fitting.steps": search.steps}, "search"
            )
            trials[values] = Trial(choices, score(short_recipe, number))
        study.tell(optuna_trial, trials[values].validation_score)
    return sorted(trials.values(), key=lambda trial: -trial.validation_score)
