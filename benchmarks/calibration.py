"""A model's errors and calibration on trial lists, and on the first of them with its tests cut short.

python benchmarks/calibration.py MODEL EVAL TRIALS... [--enroll FILE] [--seconds 3]
"""

import argparse
from dataclasses import replace

import wienervox
from wienervox.corpus.trials import Trials, read_trials
from wienervox.metrics import cllr, eer, min_cllr, min_dcf


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("eval")
    parser.add_argument("trials", nargs="+")
    parser.add_argument("--enroll")
    parser.add_argument("--seconds", type=float, default=3)
    options = parser.parse_args()
    model, corpus = wienervox.load(options.model), wienervox.read_corpus(options.eval)
    spans = ((0.0, options.seconds),)
    short = tuple(replace(cut, id=f"short {cut.id}", source=replace(cut.source, spans=spans)) for cut in corpus.cuts)
    corpus, lists = replace(corpus, cuts=corpus.cuts + short), [read_trials(path) for path in options.trials]
    first = lists[0].frame
    name = f"{lists[0].name}, tests of {options.seconds:g} s"
    lists.append(Trials.from_pairs(first["model"], "short " + first["test"], lists[0].targets, name))
    print("| Trials | Unscored | EER % | minDCF, P = 0.01 | Cllr | minCllr |\n|---|---|---|---|---|---|")
    for trials in lists:
        result = model.score(corpus, trials, options.enroll, skip_bad=True)
        pair = result.scores, result.trials.targets
        figures = f"{eer(*pair):.2f} | {min_dcf(*pair, 'voxceleb'):.3f} | {cllr(*pair):.3f} | {min_cllr(*pair):.3f}"
        print(f"| {trials.name} | {len(trials) - len(result):,} | {figures} |")


if __name__ == "__main__":
    main()
