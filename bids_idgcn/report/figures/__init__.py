"""Figures, drawn with matplotlib and nilearn. Only `gallery` is cheap to import."""
