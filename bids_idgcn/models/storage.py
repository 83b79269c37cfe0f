"""A fitted model as data: arrays in safetensors, all else in JSON, and no code."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
import torch

from bids_idgcn.connectivity.tangent import EdgeLayout
from bids_idgcn.core.presets import NetworkRecipe
from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.models.committee import Committee, Expert, Readouts
from bids_idgcn.models.devices import fetch
from bids_idgcn.models.fitting.closed_form import add_coupling
from bids_idgcn.models.fitting.features import EdgeFeatures, NodeFeatures, Sites
from bids_idgcn.models.fitting.fitted import Fitted, new_network
from bids_idgcn.models.folder import ModelFolder, Origin, carry_atlas, write_folder
from bids_idgcn.models.guards.likeness import Likeness, pattern_of
from bids_idgcn.models.guards.membership import Membership
from bids_idgcn.models.readout import Readout
from bids_idgcn.nn.networks import IDGCN, Network

# Formats 1 and 2 hold no likeness. For real HO110 scans, ABIDE's serves.
_TYPICAL_IN_HO110 = np.array([0.44, 0.3])


class SavedModel(NamedTuple):
    """``committees`` were fitted to the same people's series, prepared in different ways."""

    committees: Sequence[Committee]
    origin: Origin
    labels: Array


def save_model(folder: Path, model: SavedModel) -> None:
    first = model.committees[0]
    network = first.experts[0].network
    arrays = {
        f"{variant}/{number}/{group}/{name}": _packed(array)
        for variant, committee in enumerate(model.committees)
        for number, expert in enumerate(committee.experts)
        for group, named in _arrays(expert)
        for name, array in named.items()
        if array is not None and not isinstance(array, bool)
    }
    description = {
        "Recipe": {k: np.asarray(v).item() for k, v in asdict(network.recipe).items()},
        "Threshold": first.threshold,
        "Labels": model.labels.tolist(),
        "Sites": list(network.features.sites.names),
        "Training": asdict(model.origin),
        "Atlases": [
            {"Name": atlas.name, "Source": carry_atlas(folder, atlas), "Regions": list(atlas.names)}
            for atlas in first.atlases
        ],
        "Variants": [_described(committee) for committee in model.committees],
    }
    write_folder(folder, description, safetensors.numpy.save(arrays))


def load_model(folder: ModelFolder, device: torch.device) -> SavedModel:
    description, arrays = folder.description, safetensors.numpy.load(folder.arrays)
    if description["FormatVersion"] < 3:
        arrays = _migrated(arrays, folder)
    committees = []
    for variant, (own, state) in enumerate(
        zip(description["Variants"], folder.states, strict=True)
    ):
        experts = [
            _expert(_within(arrays, f"{variant}/{number}"), folder, number, view, device)
            for number, view in enumerate(own["Views"])
        ]
        readouts = {
            tuple(entry["Atlases"]): Readouts(*map(Readout.described_in, entry["Readouts"]))
            for entry in own["Calibrations"]
        }
        committees.append(Committee(experts, readouts, description["Threshold"], state))
    return SavedModel(committees, folder.origin, np.array(description["Labels"]))


def _described(committee: Committee) -> dict[str, Any]:
    return {
        "Processing": committee.processing and asdict(committee.processing),
        "Views": [expert.network.view for expert in committee.experts],
        "Calibrations": [
            {"Atlases": numbers, "Readouts": [asdict(own) for own in readouts if own]}
            for numbers, readouts in committee.readouts.items()
        ],
    }


def _arrays(expert: Expert) -> Iterator[tuple[str, Mapping[str, Any]]]:
    network, features = expert.network, expert.network.features
    yield "atlas", {"labels": network.atlas.labels, "centroids": network.atlas.centroids}
    yield "features", {"reference": features.reference, "site_shares": features.sites.shares}
    yield "features", {"usual": network.usual}
    for name, kind in (("static", features.static), ("dynamic", features.dynamic)):
        yield name, {item.name: getattr(kind, item.name) for item in fields(kind)}
    yield "likeness", vars(expert.likeness) if expert.likeness else {}
    for number, membership in enumerate(expert.memberships):
        yield f"membership{number}", vars(membership)
    for number, member in enumerate(network.members):
        yield f"member{number}", member.state_dict()


def _packed(array: Array | torch.Tensor) -> Array:
    if isinstance(array, torch.Tensor):
        array = fetch(array.int() if array.dtype == torch.long else array)
    return np.array(array, order="C")


def _within(arrays: Mapping[str, Array], group: str) -> dict[str, Array]:
    prefix = f"{group}/"
    return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}


def _numbered(arrays: Mapping[str, Array], kind: str) -> Iterator[dict[str, Array]]:
    number = 0
    while own := _within(arrays, f"{kind}{number}"):
        yield own
        number += 1


def _expert(
    arrays: Mapping[str, Array], folder: ModelFolder, number: int, view: str, device: torch.device
) -> Expert:
    def on_device(group: str) -> dict[str, Any]:
        named = {k: torch.tensor(v, device=device) for k, v in _within(arrays, group).items()}
        return {k: v.long() if k == "slots" else v for k, v in named.items()}

    recipe, named = NetworkRecipe(**folder.description["Recipe"]), folder.description["Atlases"]
    features = NodeFeatures(
        EdgeFeatures(**on_device("static"), tempered=recipe.tempered),
        EdgeFeatures(**on_device("dynamic")),
        arrays.get("features/reference"),
        Sites(tuple(folder.description["Sites"]), arrays["features/site_shares"]),
    )
    regions = tuple(named[number]["Regions"])
    atlas = Atlas(named[number]["Name"], arrays["atlas/labels"], regions, arrays["atlas/centroids"])
    if isinstance(source := folder.atlas(number), Path):
        atlas = replace(atlas, file=source)
    members = [_member(state, recipe, features, view) for state in _numbered(arrays, "member")]
    likeness = _within(arrays, "likeness")
    return Expert(
        Fitted(recipe, atlas, features, members, view, on_device("features").get("usual")),
        Likeness(**likeness) if likeness else None,
        [Membership(**own) for own in _numbered(arrays, "membership")],
    )


def _member(
    state: Mapping[str, Array], recipe: NetworkRecipe, features: NodeFeatures, view: str
) -> Network:
    network = new_network(recipe, features, seed=0)
    if isinstance(network, IDGCN):
        gain = features.static.mean.new_empty(len(features.static.slots), features.width)
        add_coupling(network, view, gain)
    network.load_state_dict({name: torch.tensor(state[name]) for name in network.state_dict()})
    return network.requires_grad_(False)


def _migrated(arrays: Mapping[str, Array], folder: ModelFolder) -> dict[str, Array]:
    """Formats 1 and 2 held one network, whose parameters had a leading axis of length 1."""
    moved: dict[str, Array] = {}
    for name, array in arrays.items():
        if ("/layers." in name) and name.endswith(".weight"):
            stem = name.removesuffix("weight")
            moved |= {f"{stem}lins.{term}.weight": own.T for term, own in enumerate(array[0])}
        elif name.startswith("membership/"):
            moved[name.replace("/", "0/")] = array
        else:
            moved[name] = array[0] if name.startswith("member") else array
    if folder.atlas(0) == "HO110" and not folder.origin.synthetic:
        mean = torch.tensor(arrays["membership/reference"])[None]
        moved["likeness/pattern"] = fetch(
            pattern_of(mean, EdgeLayout(mean.numel(), mean.device))[0]
        )
        moved["likeness/typical"] = _TYPICAL_IN_HO110
    return {f"0/0/{name}": array for name, array in moved.items()}
