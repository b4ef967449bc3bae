"""Stage 4: the stream weights and the confidence models, fitted on held-out speakers and faces."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from exporters.rtav import as_stored
from recipes.english.data.phrases import phrase_takes, talk_takes
from recipes.english.hmm.alignment import Alignments
from recipes.english.lips.talker_check import with_talker_check
from recipes.english.lips.trials import in_babble, lip_trials
from recipes.english.lips.trust import fitted_trust, with_trust
from recipes.english.network.voice import Voice
from recipes.english.spotting import fit_spotting
from recipes.english.stage1_frames import WEIGHING
from recipes.english.stage2_lips import with_new_lips
from recipes.english.work import Work
from recipes.judge import fit_judge, undecided_judge
from rtavsr.decoding.grammar import load_grammar
from rtavsr.model.model import Model
from rtavsr.training.calibration.fitting import Case, cases_of
from rtavsr.training.calibration.trials import make_trials
from rtavsr.training.calibration.weight_fit import fitted_weights
from rtavsr.training.corpus.takes import Take

PRECISION = "i8"  # as shipped, so that calibration meets the scores that users will
TRIALS_AT_ONCE = 500  # commands; their samples are held in memory
WEIGHED = 0.15  # commands that the stream weights are fitted on, for each of the plan's
Fold = tuple[Model, list[Take]]  # the takes are of faces that its lips have not seen


def run(work: Work, model: Model) -> Model:
    blank = replace(model.calibration, judge=undecided_judge(rivals=True), weighing=WEIGHING)
    # The filmed takes are GRID's sentences, so its grammar stands in for the default.
    trying = as_stored(
        replace(model, calibration=blank, grammar=load_grammar("grid").text), PRECISION
    )
    folds = weighed_folds(work, trying)
    trying = folds[0][0] if folds else trying
    alignments = Voice.of(trying).align(work.store, np.concatenate(work.held_out))
    judge = fit_judge(list(cases(work, trying, folds, alignments)))
    spotting = fit_spotting(work, trying, alignments)
    model = replace(model, calibration=replace(trying.calibration, judge=judge, spotting=spotting))
    model = with_talker_check(model, folds, work.copier, work.plan.commands // 2)
    return with_trust(model, trying.lip_reading.trust) if trying.lip_reading else model


def weighed_folds(work: Work, model: Model) -> list[Fold]:
    """Lips that each lack some faces, with the trust and the stream weights fitted on those."""
    if not (faces := work.corpora.faces):
        return []
    folds, rng = [], np.random.default_rng(1)
    for number, held in enumerate(faces.folds):
        clips = [clip for clip in faces.unmeasured if clip not in held]
        own = with_new_lips(work, model, f"fold-{number}", work.plan.fold_lips, clips)
        folds.append((as_stored(own, PRECISION), work.filmed(held, model)))
    trust = fitted_trust(folds)
    folds = [(with_trust(own, trust), takes) for own, takes in folds]
    count = round(WEIGHED * work.plan.commands) // len(folds)
    groups = [(own, make_trials(own, work.copier, takes, [], count, rng)) for own, takes in folds]
    groups += [(own, in_babble(trials, count // 2, work.copier, rng)) for own, trials in groups]
    calibration = replace(model.calibration, weighing=fitted_weights(groups))
    return [(replace(own, calibration=calibration), takes) for own, takes in folds]


def cases(
    work: Work, model: Model, folds: Sequence[Fold], alignments: Alignments
) -> Iterator[Case]:
    """The filmed collections are heard and seen by the `folds`, if there are any."""
    rng, store, copier = np.random.default_rng(2), work.store, work.copier
    talk, filmed = talk_takes(store, alignments, work.held_out[0]), 0
    for each, clips in zip(work.corpora.collections, work.held_out, strict=True):
        commands = round(each.calibration_share * work.plan.commands)
        if each.filmed and folds:
            filmed += commands
            continue
        takes = phrase_takes(store, alignments, clips)
        for left in range(commands, 0, -TRIALS_AT_ONCE):
            trials = make_trials(model, copier, takes, talk, min(left, TRIALS_AT_ONCE), rng, 0.0)
            yield from cases_of(model, trials)
    for fold, takes in folds:
        for left in range(filmed // len(folds), 0, -TRIALS_AT_ONCE):
            count = min(left, TRIALS_AT_ONCE)
            for own, trials in lip_trials(fold, copier, takes, talk, count, rng):
                yield from cases_of(own, trials)
