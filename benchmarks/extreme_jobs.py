"""The jobs of extremes.py: for each name, a command and its Python twin, on the files of extreme_inputs.py."""


def train(name, corpus, **options):
    words = " ".join(f"--{option.replace('_', '-')} {value}".removesuffix(" True") for option, value in options.items())
    return f"train {corpus} --out {name} --force {words}", f"train({corpus!r}, out={name!r}, force=True, **{options})"


def score(model, corpus, trials):
    command = f"score {model} {corpus} --trials {trials} --out {trials}.scores"
    return command, f"load({model!r}).score({corpus!r}, {trials!r}, out='{trials}.scores')"


def embed(model, corpus):
    return f"embed {model} {corpus} --out vectors.npz", f"load({model!r}).embed({corpus!r}, out='vectors.npz')"


def verify(model, audio):
    return f"verify {model} {audio} --against plain.wav", f"load({model!r}).verify({audio!r}, 'plain.wav')"


def check(corpus):
    return f"check {corpus}", f"check({corpus!r})"


def evaluate(trials):
    return f"evaluate {trials}.scores --trials {trials}", f"evaluate('{trials}.scores', {trials!r})"


def enroll(model, audio):
    command = f"enroll {model} {audio} --gallery {model}.command.db --speaker {audio} --force"
    return command, f"Gallery('{model}.python.db', {model!r}).enroll({audio!r}, {audio!r}, force=True)"


def identify(model, audio):
    command = f"identify {model} {audio} --gallery {model}.command.db"
    return command, f"Gallery('{model}.python.db', {model!r}).identify({audio!r})"


def calibrate(model, corpus):
    command = f"calibrate {model} {corpus} --out calibrated --force"
    return command, f"calibrate({model!r}, {corpus!r}, out='calibrated', force=True)"


def adapt(model, corpus):
    command = f"calibrate {model} {corpus} --unlabelled --out adapted --force"
    return command, f"calibrate({model!r}, read_corpus({corpus!r}, labelled=False), out='adapted', force=True)"


def diarize(model, audio):
    return f"diarize {model} {audio} --out turns", f"load({model!r}).diarize({audio!r}, out='turns')"


def find(model, corpus):
    command = f"find {model} {corpus} --against plain.wav --out found.csv"
    return command, f"load({model!r}).find({corpus!r}, 'plain.wav', out='found.csv')"


def group(model, corpus):
    command = f"group {model} {corpus} --out groups.csv --skip-bad"
    return command, f"load({model!r}).group({corpus!r}, out='groups.csv', skip_bad=True)"


def case(model, population):
    command = f"case {model} --questioned again.wav --known plain.wav --population {population} --out case"
    return command, f"load({model!r}).case('again.wav', ['plain.wav'], {population!r}, out='case')"


def gallery_jobs(model, enrolled, tests):
    """Jobs that make a gallery of the corpus ``enrolled`` and then use it, so they must run in this order."""
    option, path = f"--gallery {model}-{enrolled}.command.db", f"{model}-{enrolled}.python.db"
    twin, without_model = f"Gallery({path!r}, {model!r})", f"Gallery({path!r})"
    return {
        "`enroll --corpus`": (
            f"enroll {model} --corpus {enrolled} {option} --force",
            f"{twin}.enroll_corpus({enrolled!r}, force=True)",
        ),
        "`identify --corpus`": (
            f"identify {model} --corpus {tests} {option} --out answers.csv",
            f"{twin}.identify_corpus({tests!r}, out='answers.csv')",
        ),
        "`gallery duplicates`": (f"gallery duplicates {model} {option}", f"{twin}.duplicates()"),
        "`gallery rename`": (f"gallery rename person0 ada {option}", f"{without_model}.rename('person0', 'ada')"),
        "`gallery merge`": (f"gallery merge ada person1 {option}", f"{without_model}.merge('ada', 'person1')"),
        "`gallery remove`": (f"gallery remove person1 {option}", f"{without_model}.remove('person1')"),
    }


def small_and_large(model):
    """The jobs that any calibrated ``model`` can do, each on a small input and on a large one."""
    return {
        "`calibrate --unlabelled`, small: 60 cuts": adapt(model, "sample.tsv"),
        "`calibrate --unlabelled`, large: 200 cuts": adapt(model, "population.tsv"),
        "`diarize`, small: 1 minute": diarize(model, "talk.wav"),
        "`diarize`, large: 10 minutes": diarize(model, "meeting.wav"),
        "`find`, small: 1 minute": find(model, "talk.tsv"),
        "`find`, large: 10 minutes": find(model, "meeting.tsv"),
        "`group`, small: 20 cuts": group(model, "handful.tsv"),
        "`group`, large: 2,100 cuts of 1 s": group(model, "crowd.tsv"),
        "`case`, small: a population of 60 cuts": case(model, "sample.tsv"),
        "`case`, large: a population of 200 cuts": case(model, "population.tsv"),
        **{
            f"{name}, {size}": job
            for size, enrolled, tests in (
                ("small: a gallery of 20", "handful.tsv", "handful.tsv"),
                ("large: a gallery of 2,100", "crowd.tsv", "sample.tsv"),
            )
            for name, job in gallery_jobs(model, enrolled, tests).items()
        },
    }


STARTER = {
    "`verify`, small: 1 s": verify("pretrained", "second.wav"),
    "`verify`, large: 10 minutes": verify("pretrained", "lecture.wav"),
    "`enroll`, small: 1 s": enroll("pretrained", "second.wav"),
    "`enroll`, large: 10 minutes": enroll("pretrained", "lecture.wav"),
    "`identify`, small: 1 s": identify("pretrained", "second.wav"),
    "`identify`, large: 10 minutes": identify("pretrained", "lecture.wav"),
    "`score`, small: one trial": score("pretrained", "sample.tsv", "pair"),
    "`score`, large: all pairs of 200 cuts": score("pretrained", "population.tsv", "pairs"),
    "`embed`, small: 1 minute": embed("pretrained", "talk.tsv"),
    "`embed`, large: 200 cuts": embed("pretrained", "population.tsv"),
    "`calibrate`, small: 60 cuts": calibrate("pretrained", "sample.tsv"),
    "`calibrate`, large: 200 cuts": calibrate("pretrained", "population.tsv"),
    **small_and_large("pretrained"),
}
PLDA = {"preset": "paper", "system": "ivec-plda"}
# Each job's command and its Python. A job may need the files of one before it.
JOBS = {
    "`check`, TRAIN": check("train.tsv"),
    "`check`, an hour as MP3 at 44.1 kHz": check("mp3.tsv"),
    "`train`, the default": train("default", "train.tsv"),
    "`train`, i-vectors, 64 Gaussians, rank 100": train("small", "train.tsv", **PLDA, gaussians=64, total_rank=100),
    "`train`, i-vectors, the paper's sizes": train("paper", "train.tsv", **PLDA),
    "`train`, i-vectors, 2,048 Gaussians, 60 features, rank 600": train(
        "large", "train.tsv", **PLDA, gaussians=2048, total_rank=600, config="60.toml"
    ),
    "`train`, i-vectors, 64 Gaussians, 10,000 cuts of 1 s": train(
        "brief", "seconds.tsv", **PLDA, gaussians=64, total_rank=100
    ),
    "`train`, `gmm-stat`, 4 cuts of 1 h": train("long", "hours.tsv", preset="paper", system="gmm-stat"),
    "`train`, `gmm-ubm-zt`": train("frames", "train.tsv", preset="paper", system="gmm-ubm-zt"),
    "`train`, `jfa-full`": train("jfa", "train.tsv", preset="paper", system="jfa-full"),
    "`train`, PLDA on 200,000 embeddings": train("plda", "many.npz", system="ivec-plda"),
    "`calibrate`, the default on EVAL": calibrate("default", "eval.tsv"),
    "`compare`, the paper's 13 systems": (
        "compare train.tsv eval.tsv --preset paper --out results",
        "compare('train.tsv', 'eval.tsv', preset='paper', out='results')",
    ),
    "`embed`, EVAL, 64 Gaussians": embed("small", "eval.tsv"),
    "`embed`, EVAL, 2,048 Gaussians": embed("large", "eval.tsv"),
    "`embed`, 10,000 cuts of 1 s": embed("paper", "seconds.tsv"),
    "`embed`, 4 cuts of 1 h": embed("paper", "hours.tsv"),
    "`embed`, an hour as MP3 at 44.1 kHz": embed("paper", "mp3.tsv"),
    **{
        f"`score`, {system}, {kind}": score(model, "eval.tsv", trials)
        for system, model in (("the default", "default"), ("`jfa-full`", "jfa"), ("`gmm-ubm-zt`", "frames"))
        for kind, trials in (("one trial", "one"), ("one trial a cut of EVAL", "sparse"), ("all its pairs", "dense"))
    },
    "`score`, PLDA, one trial": score("plda", "few.npz", "single"),
    "`score`, PLDA, 10 million dense trials": score("plda", "few.npz", "millions"),
    "`score`, PLDA, 200,000 trials among 200,000 cuts": score("plda", "many.npz", "scattered"),
    "`evaluate`, two trials": evaluate("two"),
    "`evaluate`, 10 million trials": evaluate("millions"),
    "`verify`, 1 s": verify("default", "second.wav"),
    "`verify`, 1 h": verify("default", "alone.wav"),
    "`verify`, 1 h, `gmm-ubm-zt`": verify("frames", "alone.wav"),
    "`verify`, 2,048 Gaussians": verify("large", "second.wav"),
    "`verify`, 2 minutes of MP3 at 44.1 kHz": verify("default", "alone.mp3"),
    "`enroll`, 1 s": enroll("default", "second.wav"),
    "`enroll`, 1 h": enroll("default", "alone.wav"),
    "`identify`, 1 s": identify("default", "second.wav"),
    "`identify`, 1 h": identify("default", "alone.wav"),
    "`gallery list`": ("gallery list --gallery default.command.db", "Gallery('default.python.db').speakers()"),
    "`train --pretrained`, small: 60 cuts": train("fused", "sample.tsv", pretrained=True),
    "`train --pretrained`, large: 200 cuts": train("fused", "population.tsv", pretrained=True),
    **{f"{name}, `pretrained`": job for name, job in STARTER.items()},
    **{f"{name}, the default": job for name, job in small_and_large("default").items()},
    "`info`": ("info default", "load('default').info()"),
    "`demo`": ("demo --out demo", "wienervox.experiment.demo.run_demo(Path('demo'))"),
}
