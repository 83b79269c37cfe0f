"""The works that the methods text can cite, by the words that cite them."""

_WORKS = {
    "Benjamini and Hochberg, 1995": (
        "Controlling the false discovery rate: a practical and powerful approach to multiple "
        "testing. Journal of the Royal Statistical Society B 57, 289–300.",
        "https://doi.org/10.1111/j.2517-6161.1995.tb02031.x",
    ),
    "Breiman, 2001": (
        "Random forests. Machine Learning 45, 5–32.",
        "https://doi.org/10.1023/A:1010933404324",
    ),
    "Chen et al., 2022": (
        "An invertible dynamic graph convolutional network for multi-center ASD classification. "
        "Frontiers in Neuroscience 15, 828512.",
        "https://doi.org/10.3389/fnins.2021.828512",
    ),
    "Craddock et al., 2012": (
        "A whole brain fMRI atlas generated via spatially constrained spectral clustering. Human "
        "Brain Mapping 33, 1914–1928.",
        "https://doi.org/10.1002/hbm.21333",
    ),
    "Defferrard et al., 2016": (
        "Convolutional neural networks on graphs with fast localized spectral filtering. Advances"
        " in Neural Information Processing Systems.",
        "https://arxiv.org/abs/1606.09375",
    ),
    "Desikan et al., 2006": (
        "An automated labeling system for subdividing the human cerebral cortex on MRI scans into"
        " gyral based regions of interest. NeuroImage 31, 968–980.",
        "https://doi.org/10.1016/j.neuroimage.2006.01.021",
    ),
    "Di Martino et al., 2014": (
        "The autism brain imaging data exchange: towards a large-scale evaluation of the "
        "intrinsic brain architecture in autism. Molecular Psychiatry 19, 659–667.",
        "https://doi.org/10.1038/mp.2013.78",
    ),
    "Haufe et al., 2014": (
        "On the interpretation of weight vectors of linear models in multivariate neuroimaging. "
        "NeuroImage 87, 96–110.",
        "https://doi.org/10.1016/j.neuroimage.2013.10.067",
    ),
    "Kingma and Ba, 2015": (
        "Adam: a method for stochastic optimization. International Conference on Learning "
        "Representations.",
        "https://arxiv.org/abs/1412.6980",
    ),
    "Nadeau and Bengio, 2003": (
        "Inference for the generalization error. Machine Learning 52, 239–281.",
        "https://doi.org/10.1023/A:1024068626366",
    ),
    "Nichols and Holmes, 2002": (
        "Nonparametric permutation tests for functional neuroimaging: a primer with examples. "
        "Human Brain Mapping 15, 1–25.",
        "https://doi.org/10.1002/hbm.1058",
    ),
    "Varoquaux et al., 2010": (
        "Detection of brain functional-connectivity difference in post-stroke patients using "
        "group-level covariance modeling. MICCAI 2010, Lecture Notes in Computer Science 6361, "
        "200–208.",
        "https://doi.org/10.1007/978-3-642-15705-9_25",
    ),
    "Yeo et al., 2011": (
        "The organization of the human cerebral cortex estimated by intrinsic functional "
        "connectivity. Journal of Neurophysiology 106, 1125–1165.",
        "https://doi.org/10.1152/jn.00338.2011",
    ),
    "Zhuang et al., 2019": (
        "Invertible network for classification and biomarker selection for ASD. arXiv:1907.09729.",
        "https://arxiv.org/abs/1907.09729",
    ),
}


def cited_in(text: str) -> list[tuple[str, str, str]]:
    """The authors and year, the title and the address of each work that a text cites."""
    return sorted((key, *work) for key, work in _WORKS.items() if key in text)
