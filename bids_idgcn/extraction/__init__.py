"""From images, atlases, confounds and series to parcel signals."""
