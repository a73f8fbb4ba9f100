"""Each false alarm of the cross-validation, personalised away in turn."""

import numpy as np

from benchmarks.falls.judging import Bench, judged, share
from edge.core.errors import InputError
from edge.recordings.columns import Columns
from edge.workbench.parameters.false_alarms import without_false_alarms
from training.falls import variants
from training.falls.data import ACTED


def personal(bench: Bench) -> None:
    recordings, profiles, folds = bench.recordings, bench.profiles("people"), bench.folds("people")
    alarmed = [at for at, judgement in enumerate(bench.judgements("people")) if judgement.times("fall")]
    false = [at for at in alarmed if not recordings[at].is_fall and recordings[at].data_set in ACTED]

    def personalised(at: int) -> tuple[float, float, list[bool], list[bool]] | None:
        """The loss that is stated, that on the fold's own falls, and which repeats stay quiet."""
        recording, rng = recordings[at], np.random.default_rng(at)
        try:
            profile, _, stated = without_false_alarms(profiles[at], [recording.trial], Columns())
        except InputError:
            return None
        falls = [recordings[n] for n in alarmed if recordings[n].is_fall and folds[n] == folds[at]]
        habit = (recording.data_set, recording.person, recording.trial.activity)
        others = [
            r
            for n in false
            if n != at and ((r := recordings[n]).data_set, r.person, r.trial.activity) == habit
        ]
        altered = [
            variants.softened(
                recording._replace(t=recording.t * rng.uniform(0.9, 1.1)), rng.uniform(0.9, 1.1)
            )
            for _ in range(5)
        ]
        missed, *quiet = (
            [not judged(profile, r).times("fall") for r in group] for group in (falls, altered, others)
        )
        return stated, float(np.mean(missed)), *quiet

    done = [result for result in bench.mapper(personalised, false, "Personalising") if result]
    stated, lost, altered, others = zip(*done, strict=True)
    print(f"Stopped {len(done)} of {len(false)} false alarms.")
    for name, shares in (("stated", stated), ("on the fold's falls", lost)):
        print(f"Loss {name}: mean {np.mean(shares):.2%}, most {max(shares):.2%}")
    for name, groups in (
        ("altered by up to 10 %", altered),
        ("other false alarms of the same habit", others),
    ):
        print(f"Quiet, {name}: {share([quiet for group in groups for quiet in group])}")
