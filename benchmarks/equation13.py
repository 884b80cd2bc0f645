"""Why Eq. 13 scores badly: each channel estimate with Gaussian and with linear scoring, on real and sampled statistics.

    python benchmarks/equation13.py TRAIN EVAL TRIALS

The sampled statistics keep each real cut's speaker and counts, and draw its sums from the trained JFA model, so on
them the model is exactly true. They give no errors to count, so they are measured by d′: the distance between the means
of targets and non-targets, in standard deviations.
"""

import argparse
from dataclasses import replace

import numpy as np

import wienervox
from wienervox.corpus.trials import read_trials
from wienervox.encoders.passes import encode_corpus
from wienervox.encoders.store import Store
from wienervox.gmm import Statistics
from wienervox.metrics import eer
from wienervox.model.model import Model
from wienervox.model.planning import plan_trials
from wienervox.model.trial_blocks import score_trials
from wienervox.storage.work import open_work
from wienervox.subspace.posterior import expand
from wienervox.systems.supervectors import Compensated, SpeakerDependent
from wienervox.training.cohorts import choose_cohort, with_cohort
from wienervox.training.data import label_cuts
from wienervox.training.settings import CohortSettings


def draw(covariance, count, rng):
    offsets = expand(covariance, rng.standard_normal((count, covariance.rank), np.float32))
    return offsets + np.sqrt(covariance.diagonal)[:, None] * rng.standard_normal(offsets.shape, np.float32)


def in_memory(cuts, encoder, statistics):
    return replace(cuts, stores={encoder.key: Store.of_arrays([statistics.counts, statistics.sums])})


def sample(enroller, counts, speakers, rng):
    offsets = draw(enroller.speaker, speakers.max() + 1, rng)[speakers] + draw(enroller.channel, len(counts), rng)
    noise = np.sqrt(counts)[:, :, None] * rng.standard_normal(offsets.shape, np.float32)
    return Statistics(counts, counts[:, :, None] * offsets + noise)


def separation(scores, targets):
    return (scores[targets].mean() - scores[~targets].mean()) / np.sqrt(
        (scores[targets].var() + scores[~targets].var()) / 2
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "eval", "trials"):
        parser.add_argument(name)
    parser.add_argument("--work")
    options = parser.parse_args()
    model = wienervox.train(options.train, system="jfa-full+none", preset="paper", work=options.work).model
    [branch], rng = model.branches, np.random.default_rng(0)
    enroller, training, evaluation = branch.system.enroller, *map(wienervox.read_corpus, (options.train, options.eval))
    training = training.select(choose_cohort(label_cuts(training), np.ones(len(training), bool), 500, seed=0))
    trials, labels = read_trials(options.trials), [label_cuts(training), label_cuts(evaluation)]
    plan = plan_trials(evaluation, trials, {})
    with open_work(options.work) as work:
        encoder = branch.enrolls
        stored = [encode_corpus(corpus, [encoder], work)[0] for corpus in (training, evaluation)]
        real = [in_memory(cuts, encoder, cuts[encoder][:]) for cuts in stored]
    sampled = [
        in_memory(cuts, encoder, sample(enroller, cuts[encoder][:].counts, own.speakers, rng))
        for cuts, own in zip(real, labels, strict=True)
    ]
    systems = {"Eq. 5, exact": SpeakerDependent(enroller, enroller.channel, full=1, ivector=0)}
    for equation, speaker_is in (("Eq. 11", "ubm"), ("Eq. 13", "unknown")):
        for scoring in ("Gaussian", "linear"):
            systems[f"{equation}, {scoring}"] = Compensated(enroller, speaker_is, linear=scoring == "linear")
    print("| Score | Real, EER % | with ZT | Sampled, d′ | with ZT |\n|---|---|---|---|---|")
    for name, system in systems.items():
        bare, errors = replace(branch, system=system), []
        for measure, (cohort, cuts) in ((eer, real), (separation, sampled)):
            rows, settings = np.arange(len(training)), CohortSettings(by_gender=True)
            normalized = with_cohort(bare, "zt", cohort, labels[0].speakers, rows, settings)
            errors += [measure(score_trials(Model((each,)), cuts, plan), trials.targets) for each in (bare, normalized)]
        print(f"| {name} |", " | ".join(f"{error:.1f}" for error in errors), "|", flush=True)


if __name__ == "__main__":
    main()
