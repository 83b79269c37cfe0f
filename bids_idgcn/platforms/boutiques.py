"""The Boutiques descriptor, from the option declarations."""

from pathlib import Path
from typing import Any

from bids_idgcn import __version__
from bids_idgcn.core.options import Option, flag, name_or_path
from bids_idgcn.core.settings import DESCRIPTION, GROUPS, LEVELS, POSITIONALS
from bids_idgcn.platforms.declarations import exit_codes

EXAMPLE = {"bids_dir": "demo/study", "output_dir": "demo/boutiques", "analysis_level": "group"}

_TYPES: dict[object, str] = {bool: "Flag", int: "Number", float: "Number", Path: "File"}
_POSITIONAL_TYPES: dict[str, dict[str, Any]] = {
    "bids_dir": {"type": "File"},
    # A File would have to exist before the launch.
    "output_dir": {"type": "String"},
    "analysis_level": {"type": "String", "value-choices": list(LEVELS)},
}
# Which of these appear depends on the level and the options.
_OUTPUTS = {
    "participants": ("sub-*", "Each participant's time series and connectivity matrices."),
    "predictions": ("group/*/desc-*_predictions.tsv", "Each participant's probability."),
    "metrics": ("group/*/desc-*_metrics.tsv", "Scores, with confidence intervals."),
    "exclusions": ("group/*/desc-*_exclusions.tsv", "Who was left out, and why."),
    "edges": ("group/*/atlas-*_desc-edges_importance.tsv", "Edges, most important first."),
    "lesions": ("group/*/atlas-*_desc-lesion_importance.tsv", "The cost of removing each region."),
    "trained_model": ("group/*/model", "The final model, for --model."),
    "report": ("group/*/report.html", "The report of a group analysis."),
    "index": ("index.html", "Everyone's quality, and links to all analyses."),
    "logs": ("logs/*.log", "One log for each call."),
}


def descriptor() -> dict[str, Any]:
    inputs = [_entry(name, text) | _POSITIONAL_TYPES[name] for name, text in POSITIONALS.items()]
    groups: list[dict[str, Any]] = []
    for key, group in GROUPS.items():
        own = [item for declared in group.options() for item in _inputs(*declared)]
        members = [item["id"] for item in own]
        groups.append({"id": f"{key}_options", "name": group.__doc__, "members": members})
        inputs += own
    models = ["model", "model_name", "start_from", "start_from_name"]
    groups.append({"id": "models", "name": "Models", "members": models, "mutually-exclusive": True})
    outputs = [
        _output("description", "dataset_description.json", "Describes the results as a dataset."),
        *(
            _output(name, *output) | {"optional": True, "list": True}
            for name, output in _OUTPUTS.items()
        ),
    ]
    return {
        "name": "bids-idgcn",
        "description": DESCRIPTION,
        "author": "The bids-idgcn developers",
        "tool-version": __version__,
        "schema-version": "0.5",
        "command-line": " ".join(["bids-idgcn", *(item["value-key"] for item in inputs)]),
        "container-image": {"type": "docker", "image": "bids-idgcn:latest"},
        "inputs": inputs,
        "groups": groups,
        "output-files": outputs,
        "error-codes": [{"code": code, "description": text} for code, text in exit_codes().items()],
        "tests": [
            {
                "name": "demo",
                "invocation": EXAMPLE,
                "assertions": {
                    "exit-code": 0,
                    "output-files": [{"id": output["id"]} for output in outputs],
                },
            }
        ],
        "tags": {"domain": ["neuroinformatics", "fmri"], "application-type": "bids"},
    }


def _named(name: str, text: str) -> dict[str, Any]:
    return {"id": name, "name": name.replace("_", " "), "description": text}


def _entry(name: str, text: str) -> dict[str, Any]:
    return _named(name, text) | {"value-key": f"[{name.upper()}]", "optional": False}


def _output(name: str, pattern: str, text: str) -> dict[str, Any]:
    return _named(name, text) | {"path-template": f"[OUTPUT_DIR]/{pattern}", "optional": False}


def _inputs(name: str, default: object, declared: Option) -> list[dict[str, Any]]:
    """Boutiques mounts a File, and refuses one that is not there. So names get their own input."""
    item = _option(name, default, declared)
    if declared.parse is not name_or_path:
        return [item]
    other = f"{name}_names" if declared.many else f"{name}_name"
    path = _entry(name, f"One path for {flag(name)}, which is mounted. Names go in {other}.")
    return [
        path | {"optional": True, "type": "File", "command-line-flag": flag(name)},
        item | _entry(other, declared.help) | {"optional": True},
    ]


def _option(name: str, default: object, declared: Option) -> dict[str, Any]:
    kind = _TYPES.get(declared.parse, "String")
    details = {
        "optional": True,
        "type": kind,
        "command-line-flag": flag(name),
        "integer": declared.parse is int or None,
        "list": declared.many or None,
        "value-choices": list(declared.choices) or None,
        "minimum": declared.minimum,
        "maximum": declared.maximum,
        "default-value": None if kind == "Flag" or declared.many else default,
    }
    return _entry(name, declared.help) | {
        key: value for key, value in details.items() if value is not None
    }
