"""The quality figures of a run, and when they exclude it."""

from dataclasses import dataclass, replace

from bids_idgcn.connectivity.recipe import ExtractionRecipe
from bids_idgcn.core.records import Run

MIN_DEGREES_OF_FREEDOM = 10  # with fewer, correlations tend to ±1 whatever the signal
MIN_COVERED_SHARE = 0.5


@dataclass(frozen=True, kw_only=True)
class Quality:
    """``volumes`` counts what follows the dummy scans; ``mean_fd`` is None when unknown."""

    repetition_time: float
    volumes: int
    dummy_scans: int
    censored_volumes: int
    regions: int
    covered_regions: int
    mean_fd: float | None
    degrees_of_freedom: float

    @property
    def usable_seconds(self) -> float:
        return round((self.volumes - self.censored_volumes) * self.repetition_time, 6)

    def exclusion(self, recipe: ExtractionRecipe) -> str | None:
        """Why the run is not fit for use, or None."""
        if self.usable_seconds < recipe.min_time:
            return (
                f"{self.usable_seconds:g} s usable ({self.censored_volumes} of {self.volumes} "
                f"volumes censored), under --min-time {recipe.min_time:g}"
            )
        if self.degrees_of_freedom < MIN_DEGREES_OF_FREEDOM:
            return (
                f"{self.degrees_of_freedom:.1f} degrees of freedom left after censoring, filtering "
                f"and regression, under {MIN_DEGREES_OF_FREEDOM}"
            )
        if self.covered_regions < max(2, MIN_COVERED_SHARE * self.regions):
            return f"only {self.covered_regions} of {self.regions} regions are covered"
        return None


def within_limits(run: Run, max_mean_fd: float | None, min_time: float | None) -> Run:
    """Exclude a run by the limits of one analysis, which are not stored with it."""
    if run.exclusion:
        return run
    reason = None
    if min_time and (run.usable_seconds or 0) < min_time:
        reason = f"{run.usable_seconds:g} s usable, under --min-time {min_time:g}"
    elif max_mean_fd and run.mean_fd is None:
        reason = "mean framewise displacement is unknown, so --max-mean-fd cannot be checked"
    elif max_mean_fd and (run.mean_fd or 0) > max_mean_fd:
        reason = (
            f"mean framewise displacement of {run.mean_fd:.3f} mm, "
            f"above --max-mean-fd {max_mean_fd:g}"
        )
    return replace(run, exclusion=reason) if reason else run
