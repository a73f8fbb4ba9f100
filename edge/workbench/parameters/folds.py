"""Cross-validation: each subject is scored with tables fitted to the other subjects."""

from collections.abc import Sequence

from edge.core.errors import InputError
from edge.evaluation.index import Trial
from edge.evaluation.parallel import Mapper
from edge.evaluation.trials import Method, Outcome, run_trial
from edge.profiles.profile import Profile
from edge.workbench.parameters.cases import read_case
from edge.workbench.parameters.documents import unfitted, with_tables
from edge.workbench.parameters.em import fit_tables, nodes_to_fit


def deal_subjects(trials: Sequence[Trial], folds: int) -> dict[str, int]:
    """In turn and folder by folder, so that every fold gets its share of every data set."""
    ordered = sorted(trials, key=lambda trial: (trial.path.parent, trial.subject))
    subjects = dict.fromkeys(trial.subject for trial in ordered)
    if len(subjects) < folds:
        raise InputError(f"--folds {folds} needs as many subjects, but there are {len(subjects)}.")
    return {subject: place % folds for place, subject in enumerate(subjects)}


def cross_validate(
    profile: Profile, trials: Sequence[Trial], method: Method, folds: int, mapper: Mapper
) -> list[Outcome]:
    fold_of = deal_subjects(trials, folds)
    start = unfitted(profile)  # The profile's own tables may have seen these very subjects.
    cases = mapper(lambda trial: read_case(start, trial, method.columns), trials, "Reading")
    fitted = []
    for fold in range(folds):
        others = [case for case in cases if fold_of[case.trial.subject] != fold]
        wearer = all(case.trial.is_normal for case in others)
        fit = fit_tables(
            start, others, nodes_to_fit(start, wearer), mapper, wearer, f"Fitting fold {fold + 1}"
        )
        fitted.append(with_tables(start, fit.tables))
    return mapper(lambda trial: run_trial(fitted[fold_of[trial.subject]], trial, method), trials, "Replaying")
