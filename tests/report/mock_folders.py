"""Just those files of an output folder that its index reads."""

import json

import numpy as np
import pandas as pd


def store_run(root, participant, session="", **changes):
    name = "_".join(filter(None, [participant, session, "task-rest"]))
    path = root / participant / session / "func" / f"{name}_atlas-Mock_desc-denoised_quality.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    record = {
        "Exclusion": None,
        "UsableSeconds": 300.0,
        "MeanFramewiseDisplacement": 0.1,
        "Volumes": 200,
        "CensoredVolumes": 20,
        "CoveredRegions": 9,
        "UncoveredRegions": [],
        "FileSizes": {"figure": 1},
    }
    path.write_text(json.dumps(record | changes))
    return path


def store_analysis(root, label, people=100, folds=5, seed=0, **settings):
    folder = root / "group" / label
    folder.mkdir(parents=True)
    number = np.arange(people)
    rows = pd.DataFrame(
        {
            "participant_id": [f"sub-{n:03d}" for n in number],
            "session_id": "n/a",
            "repeat": 1,
            "fold": number // 2 % folds + 1,
            "label": np.where(number % 2, "ASD", "control"),
            "probability": np.random.default_rng(seed).uniform(0, 0.7, people) + number % 2 * 0.3,
        }
    )
    rows.to_csv(folder / f"desc-{label}_predictions.tsv", sep="\t", index=False)
    (folder / f"desc-{label}_predictions.json").write_text(json.dumps({"PositiveClass": "ASD"}))
    (folder / "analysis.json").write_text(json.dumps({"Settings": settings}))
    (folder / "report.html").write_text("")
    return rows
