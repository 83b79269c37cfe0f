"""The quality figures of a run, and when they exclude it."""

from dataclasses import dataclass

from bids_idgcn.connectivity.recipe import ExtractionRecipe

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
        if recipe.max_mean_fd and self.mean_fd is None:
            return "mean framewise displacement is unknown, so --max-mean-fd cannot be checked"
        if recipe.max_mean_fd and self.mean_fd and self.mean_fd > recipe.max_mean_fd:
            return (
                f"mean framewise displacement of {self.mean_fd:.3f} mm, "
                f"above --max-mean-fd {recipe.max_mean_fd:g}"
            )
        if self.degrees_of_freedom < MIN_DEGREES_OF_FREEDOM:
            return (
                f"{self.degrees_of_freedom:.1f} degrees of freedom left after censoring, filtering "
                f"and regression, under {MIN_DEGREES_OF_FREEDOM}"
            )
        if self.covered_regions < max(2, MIN_COVERED_SHARE * self.regions):
            return f"only {self.covered_regions} of {self.regions} regions are covered"
        return None
