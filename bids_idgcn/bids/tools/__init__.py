"""A reader for each tool whose output says in its own way what was done.

fMRIPrep and NiBabies need none: they follow BIDS, and do not denoise.
"""

from bids_idgcn.bids.tools import cpac, giga_connectome, halfpipe, own_output, xcpd

# This app's output keeps the entities of its input, so it is asked first.
TOOLS = (own_output.TOOL, cpac.TOOL, halfpipe.TOOL, giga_connectome.TOOL, xcpd.TOOL)
