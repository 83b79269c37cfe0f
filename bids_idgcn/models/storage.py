"""A fitted model as data: arrays in safetensors, all else in JSON, and no code."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from bids_idgcn.core.presets import NetworkRecipe
from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.models.features import EdgeFeatures, NodeFeatures
from bids_idgcn.models.fitted import Fitted, new_network
from bids_idgcn.models.folder import Origin, read_folder, write_folder
from bids_idgcn.models.membership import Membership


def save_model(
    folder: Path, model: Fitted, origin: Origin, membership: Membership, labels: Array
) -> None:
    features = model.features
    groups: dict[str, dict[str, Any]] = {
        "atlas": {"labels": model.atlas.labels, "centroids": model.atlas.centroids},
        "features": {"reference": features.reference, "site_shares": features.site_shares},
        "static": vars(features.static),
        "dynamic": vars(features.dynamic),
        "membership": vars(membership),
    }
    for number, member in enumerate(model.members):
        groups[f"member{number}"] = {k: v.cpu().numpy() for k, v in member.state_dict().items()}
    arrays = safetensors.numpy.save(
        {
            f"{group}/{name}": np.array(array, order="C")
            for group, named in groups.items()
            for name, array in named.items()
            if array is not None
        }
    )
    description = {
        "Recipe": {k: np.asarray(v).item() for k, v in asdict(model.recipe).items()},
        "Threshold": model.threshold,
        "Labels": labels.tolist(),
        "Sites": list(features.sites),
        "Training": asdict(origin),
        "Atlas": {"Name": model.atlas.name, "Regions": list(model.atlas.names)},
    }
    write_folder(folder, description, arrays)


def load_model(folder: Path, device: torch.device) -> tuple[Fitted, Origin, Membership, Array]:
    description, content = read_folder(folder)
    arrays = safetensors.numpy.load(content)

    def group(name: str) -> dict[str, Array]:
        return {k.split("/")[1]: v for k, v in arrays.items() if k.startswith(f"{name}/")}

    recipe = NetworkRecipe(**description["Recipe"])
    features = NodeFeatures(
        EdgeFeatures(**group("static")),
        EdgeFeatures(**group("dynamic")),
        arrays.get("features/reference"),
        tuple(description["Sites"]),
        arrays["features/site_shares"],
    )
    members = []
    for number in range(recipe.ensemble):
        member = new_network(recipe, features, seed=0)
        member.load_state_dict({k: torch.tensor(v) for k, v in group(f"member{number}").items()})
        members.append(member.requires_grad_(False).to(device))
    named = description["Atlas"]
    atlas = Atlas(
        named["Name"], arrays["atlas/labels"], tuple(named["Regions"]), arrays["atlas/centroids"]
    )
    origin = Origin.described_in(description)
    model = Fitted(recipe, atlas, features, members, description["Threshold"])
    return model, origin, Membership(**group("membership")), np.array(description["Labels"])
