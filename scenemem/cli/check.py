import sys
from json import dumps
from pathlib import Path

import tyro


def check(file: Path, /, out: Path | None = None, json: bool = False) -> None:
    """Describe a dataset, draw it, and test whether its poses and images agree.

    If they do not, it names the import option that mends them, and exits with status 1.

    Args:
        file: An HDF5 dataset.
        out: The picture of its cameras and views; by default NAME-check.png in this folder.
        json: Print one JSON object.
    """
    from scenemem.data.check import Verdict, check_poses
    from scenemem.data.fitting import open_fitted
    from scenemem.data.sources import FileSource
    from scenemem.data.store import SceneFile
    from scenemem.viz.dataset import describe, overview
    from scenemem.viz.figures import check_picture_name, save

    scenes, out = SceneFile(file), check_picture_name(out or Path(f"{file.stem}-check.png"))
    verdict = Verdict("unknown", "No scene has two views, so nothing can be tested or trained.", {})
    if scenes.view_counts.max() > 1:
        verdict = check_poses(FileSource(open_fitted(file)))
    facts = describe(scenes)
    save(overview(scenes), out)
    if json:
        print(dumps(facts | verdict._asdict() | {"picture": str(out)}))
    else:
        print(*(f"{name:16}{value}" for name, value in facts.items()), sep="\n")
        print(f"{'picture':16}{out}\n\n{verdict.explanation}")
    if verdict.outcome == "disagree":
        sys.exit(1)


def main(arguments: list[str]) -> None:
    tyro.cli(check, args=arguments, prog="scenemem check")
