"""Input sizes that are refused before memory is allocated; all lie well above real use."""

MAX_IMAGE_SIDE = 1_024
MAX_VOLUME_VOXELS = 2**26
MAX_VOLUMES = 50_000
MAX_REGIONS = 2_000
MAX_TABLE_BYTES = 512 * 2**20
MAX_LABEL_LENGTH = 64
