"""The settings of one extraction, with every default filled in."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from bids_idgcn.core.errors import UsageError
from bids_idgcn.core.options import flag
from bids_idgcn.core.records import Processing

COSINE_HIGH_PASS = 1 / 128  # Hz: the cut-off of fMRIPrep's cosine regressors


class Strategy(NamedTuple):
    """Columns of fMRIPrep's confounds. ``expanded`` ones add their derivative and both squares."""

    expanded: tuple[str, ...] = ()
    plain: tuple[str, ...] = ()
    compcor: bool = False
    fd_thresh: float | None = None


_MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
_TISSUE = ("csf", "white_matter")
_GLOBAL = ("global_signal",)

# nilearn's presets under giga_connectome's names.
STRATEGIES = {
    "simple": Strategy(_MOTION, _TISSUE),
    "simple+gsr": Strategy(_MOTION, _TISSUE + _GLOBAL),
    "scrubbing.2": Strategy(_MOTION + _TISSUE, fd_thresh=0.2),
    "scrubbing.2+gsr": Strategy(_MOTION + _TISSUE, _GLOBAL, fd_thresh=0.2),
    "scrubbing.5": Strategy(_MOTION + _TISSUE, fd_thresh=0.5),
    "scrubbing.5+gsr": Strategy(_MOTION + _TISSUE, _GLOBAL, fd_thresh=0.5),
    "acompcor50": Strategy(_MOTION, compcor=True),
    "none": Strategy(),
}


class Band(NamedTuple):
    """Cut-offs in Hz; None is no filter on that side."""

    high_pass: float | None = None
    low_pass: float | None = None

    def __str__(self) -> str:
        if self.high_pass and self.low_pass:
            return f"{self.high_pass:g} to {self.low_pass:g} Hz"
        if self.high_pass:
            return f"above {self.high_pass:g} Hz"
        return f"up to {self.low_pass:g} Hz" if self.low_pass else "unfiltered"

    @property
    def label(self) -> str:
        sides = zip(("Hp", "Lp"), self, strict=True)
        return "".join(key + in_label(value) for key, value in sides if value is not None)

    @classmethod
    def parse(cls, text: str) -> "Band":
        """The band that ``text`` starts with."""
        found = re.match(r"(?:above |up )?([\d.e-]+)? ?(?:to ([\d.e-]+))?", text)
        assert found is not None
        return cls(*(float(side) if side else None for side in found.groups()))


@dataclass(frozen=True, kw_only=True)
class ExtractionRecipe:
    """What is done to every run. Fields are named after the options; 0 turns a limit off."""

    denoise_strategy: str = "simple"
    fd_thresh: float | None = None
    dummy_scans: int | None = None
    high_pass: float | None = None
    low_pass: float | None = None
    min_coverage: float = 0.5
    min_time: float = 120.0
    window: float = 60.0
    repetition_time: float | None = None
    censors_like_model: bool = False  # Such an fd_thresh passes over runs of unknown motion.

    def __post_init__(self) -> None:
        if "aroma" in self.denoise_strategy.lower():
            raise UsageError(
                f"--denoise-strategy {self.denoise_strategy}: ICA-AROMA is not supported, and "
                f"fMRIPrep dropped it in 23.1. Use one of {', '.join(STRATEGIES)}."
            )
        if self.denoise_strategy not in STRATEGIES:
            raise UsageError(
                f"--denoise-strategy must be one of {', '.join(STRATEGIES)}, "
                f"not {self.denoise_strategy!r}."
            )
        if self.high_pass and self.low_pass and self.high_pass >= self.low_pass:
            raise UsageError(
                f"--high-pass {self.high_pass:g} must be below --low-pass {self.low_pass:g}, "
                "as in --high-pass 0.01 --low-pass 0.1."
            )

    def matching(self, target: Processing) -> "ExtractionRecipe":
        """This recipe, changed to bring new data to the state of a model's training data."""
        if target.nuisance_regression is False:
            strategy = "none"
        elif target.strategy not in (None, "none"):
            strategy = str(target.strategy)
        else:
            strategy = "simple+gsr" if target.global_signal_regression else "simple"
        censoring = {"fd_thresh": target.fd_thresh, "censors_like_model": True}
        return replace(
            self,
            denoise_strategy=strategy,
            high_pass=target.high_pass,
            low_pass=target.low_pass,
            window=target.window,
            **({} if target.fd_thresh is None else censoring),  # type: ignore[arg-type]
        )

    @property
    def strategy(self) -> Strategy:
        return STRATEGIES[self.denoise_strategy]

    @property
    def censor_above(self) -> float | None:
        """The displacement in mm above which volumes are censored."""
        return (self.strategy.fd_thresh if self.fd_thresh is None else self.fd_thresh) or None

    @property
    def regresses(self) -> bool:
        return self.denoise_strategy != "none"

    @property
    def uses_cosines(self) -> bool:
        """Cosines give way to a lower ``high_pass``, except that CompCor depends on them."""
        lower = self.high_pass is not None and self.high_pass < COSINE_HIGH_PASS
        return self.regresses and (self.strategy.compcor or not lower)

    def filter(self, before: Processing) -> Band:
        """The filter to apply: only the sides that narrow the band which the run has anyway."""
        high, low = self._unfiltered_band(before)
        return Band(
            self.high_pass if self.high_pass and self.high_pass > (high or 0) else None,
            self.low_pass if self.low_pass and (low is None or self.low_pass < low) else None,
        )

    def outcome(self, before: Processing) -> Processing:
        """The state of a run that arrives in the state ``before``."""
        high, low = self._unfiltered_band(before)
        applied = self.filter(before)
        after = replace(
            before,
            high_pass=applied.high_pass or high,
            low_pass=applied.low_pass or low,
            window=self.window,
            fd_thresh=self.fd_thresh,
            strategy="none" if before.nuisance_regression is False else None,
        )
        if not self.regresses:
            return after
        return replace(
            after,
            nuisance_regression=True,
            global_signal_regression="global_signal" in self.strategy.plain,
            strategy=self.denoise_strategy,
        )

    def label(self, *, denoised: bool) -> str:
        """A name after the denoising and the band, such as ``simpleGsrHp0p01Lp0p1``."""
        name = self.denoise_strategy.replace("+gsr", "Gsr").replace(".", "")
        cosines_suffice = not denoised and self.uses_cosines and self.high_pass == COSINE_HIGH_PASS
        censoring = "" if self.fd_thresh is None else f"Fd{in_label(self.fd_thresh)}"
        band = Band(None if cosines_suffice else self.high_pass, self.low_pass)
        return f"{'denoised' if denoised else name}{censoring}{band.label}"

    def changes(self, other: "ExtractionRecipe") -> str:
        """How ``other`` departs from these options, in words."""
        return "; ".join(
            f"{flag(name)} was {_spell(value)} and is now {_spell(getattr(other, name))}"
            for name, value in vars(self).items()
            if value != getattr(other, name) and name != "censors_like_model"
        )

    def _unfiltered_band(self, before: Processing) -> Band:
        cosines = COSINE_HIGH_PASS if self.uses_cosines else 0
        return Band(max(before.high_pass or 0, cosines) or None, before.low_pass)


def _spell(value: object) -> str:
    return "not set" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def in_label(value: float) -> str:
    """Spell a number with letters and digits only: 0.01 is ``0p01``."""
    return re.sub(r"\W", "p", f"{value:.3g}")
