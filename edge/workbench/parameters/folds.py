"""Cross-validation: each subject is scored with a profile fitted to the other subjects."""

from collections.abc import Sequence

from edge.core.errors import InputError
from edge.evaluation.index import Trial
from edge.evaluation.parallel import Mapper
from edge.evaluation.trials import Method, Outcome, run_trial
from edge.profiles.profile import Profile
from edge.workbench.parameters.cases import read_cases
from edge.workbench.parameters.documents import unfitted
from edge.workbench.parameters.fitting import fit_profile
from edge.workbench.parameters.targets import targets_of


def assign_folds(trials: Sequence[Trial], folds: int) -> dict[str, int]:
    """In turn and folder by folder, so that every fold gets its share of every data set."""
    ordered = sorted(trials, key=lambda trial: (trial.path.parent, trial.subject))
    subjects = dict.fromkeys(trial.subject for trial in ordered)
    if len(subjects) < folds:
        raise InputError(f"--folds {folds} needs as many subjects, but there are {len(subjects)}.")
    return {subject: place % folds for place, subject in enumerate(subjects)}


def cross_validate(
    profile: Profile, trials: Sequence[Trial], method: Method, folds: int, mapper: Mapper
) -> list[Outcome]:
    fold_of = assign_folds(trials, folds)
    start = unfitted(profile)  # The profile's own numbers may have seen these very subjects.
    learned = targets_of(start, all(trial.is_normal for trial in trials)).observations
    cases = read_cases(start, trials, method.columns, learned, mapper)
    fitted = []
    for fold in range(folds):
        others = [case for case in cases if fold_of[case.trial.subject] != fold]
        targets = targets_of(start, all(case.trial.is_normal for case in others))._replace(
            observations=learned
        )
        fitted.append(fit_profile(start, others, targets, mapper, f"Fitting fold {fold + 1}").profile)
    return mapper(lambda trial: run_trial(fitted[fold_of[trial.subject]], trial, method), trials, "Replaying")
