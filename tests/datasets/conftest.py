import numpy as np
import pytest

from bids_idgcn.datasets.abide_release import PHENOTYPES
from bids_idgcn.extraction.atlas import packaged_atlas

# Invented people, in the form of ABIDE's table. The last was never scanned.
TABLE = """\
,SUB_ID,SITE_ID,FILE_ID,DX_GROUP,AGE_AT_SCAN,SEX,func_mean_fd
0,90001,PITT,no_filename,1,16.5,1,0.25
1,90002,PITT,Pitt_0090002,2,-9999,2,
2,90003,CMU,CMU_b_0090003,1,30,1,0.1
3,90004,UCLA_1,UCLA_1_0090004,2,12,1,0.1
4,90005,UCLA_2,UCLA_2_0090005,1,13,1,0.1
5,90006,UCLA_2,no_filename,1,14,1,
"""
FILE_IDS = ("Pitt_0090001", "Pitt_0090002", "CMU_b_0090003", "UCLA_1_0090004", "UCLA_2_0090005")


@pytest.fixture
def make_pcp(tmp_path):
    """Write the invented cohort's table to a folder, and its series to a subfolder."""

    def make(subfolder="cpac/nofilt_noglobal", derivative="rois_ho"):
        root = tmp_path / "pcp"
        (root / subfolder).mkdir(parents=True, exist_ok=True)
        (root / PHENOTYPES).write_text(TABLE)
        labels = (
            sorted([*packaged_atlas().labels, 3455]) if derivative == "rois_ho" else range(1, 201)
        )
        header = "\t".join(f"#{label}" for label in labels)
        for seed, file_id in enumerate(FILE_IDS):
            series = np.random.default_rng(seed).normal(0, 10, (6, len(labels)))
            path = root / subfolder / f"{file_id}_{derivative}.1D"
            np.savetxt(path, series, "%.6f", "\t", header=header, comments="")
        return root

    return make
