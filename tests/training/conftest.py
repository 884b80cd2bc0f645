import itertools

import pytest

import wienervox
from wienervox.experiment.voices import synthesize_corpus


@pytest.fixture(scope="session")
def voices(tmp_path_factory):
    """Tables of synthetic training and evaluation voices, and a trial list with models of one cut and of two."""
    folder = tmp_path_factory.mktemp("voices")
    training = synthesize_corpus(folder / "training", speakers=16, sessions=2, seconds=4, seed=1)
    evaluation = synthesize_corpus(folder / "evaluation", speakers=8, sessions=2, seconds=4, seed=2)
    cuts = wienervox.read_corpus(evaluation).cuts
    firsts = [cut for cut in cuts if cut.session == "session0"]
    enrolled = {speaker: [cut.id for cut in own] for speaker, own in itertools.groupby(firsts, lambda cut: cut.speaker)}
    models = [(cut.id, cut.speaker) for cut in firsts] + [(speaker, speaker) for speaker in enrolled]
    (folder / "enroll.txt").write_text("".join(f"{name} {' '.join(own)}\n" for name, own in enrolled.items()))
    (folder / "trials.txt").write_text(
        "".join(
            f"{model} {cut.id} {'target' if cut.speaker == speaker else 'nontarget'}\n"
            for model, speaker in models
            for cut in cuts
            if cut.session == "session1"
        )
    )
    return training, evaluation, folder / "trials.txt", folder / "enroll.txt"
