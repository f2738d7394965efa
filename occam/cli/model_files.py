"""The commands that look inside a model."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from occam.cli.console import plain, print_json, tell
from occam.cli.options import Json, ModelFile
from occam.shared.errors import OccamError

commands = Typer()


@commands.command()
def inspect(model: ModelFile, as_json: Json = False) -> None:
    """Say what a model is, what it was trained on, and how it scored."""
    from occam.host.models.file import VERSION, load_model

    loaded = load_model(model)
    summary = {"format version": VERSION, **loaded.summary(), "channels": list(loaded.channels)}
    if as_json:
        print_json(summary)
        return
    for key, value in summary.items():
        if isinstance(value, dict):
            print(f"{key}:", *(plain(f"  {name}: {inner}") for name, inner in value.items()), sep="\n")
        elif value is not None:
            print(plain(f"{key}: {value}"))


@commands.command()
def export(
    model: ModelFile,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", description="The folder to write into.")],
    data: Annotated[
        Path | None, Option(metavar="DIR", description="A data folder, whose histograms are written too.")
    ] = None,
) -> None:
    """Write a paper-preset classifier in LIBSVM's formats."""
    from occam.host.models.classification import libsvm
    from occam.host.models.classification.bow import BowClassifier
    from occam.host.models.classification.classifier import Classifier
    from occam.host.models.classification.data import list_classifier_data, read_labelled
    from occam.host.models.file import as_model
    from occam.shared.io.files import write_atomically

    classifier = as_model(model, Classifier)
    if not isinstance(method := classifier.method, BowClassifier):
        raise OccamError(f"{model}: has no LIBSVM inside; train it with --preset paper")
    numbers = {label: number for number, label in enumerate(classifier.labels, 1)}
    texts = {
        "model.libsvm": libsvm.model_text(method.svm),
        "labels.txt": "".join(f"{number} {plain(label)}\n" for label, number in numbers.items()),
    }
    if data:
        samples = read_labelled(list_classifier_data(data), classifier.settings)
        lines = (libsvm.data_line(numbers.get(each.label, 0), method.histogram(each.features)) for each in samples)
        texts["histograms.libsvm"] = "".join(lines)
    for name, text in texts.items():
        write_atomically(output / name, text.encode())
    tell(f"saved {', '.join(texts)} in {output}")
