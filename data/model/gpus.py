"""One name for each type of GPU, however a driver or a person spells it."""

import re
from functools import cache

_GPU_FILLER = re.compile(r"NVIDIA|AMD|INSTINCT|GEFORCE|TESLA|GPU|OAM|SXM\d?|HBM\w*|\d+GB?")


@cache
def gpu_type(name: str) -> str:
    """`NVIDIA H100 80GB HBM3` and `h100` are H100. H100 PCIe and A100 40GB are other types."""
    words = re.findall(r"[^\s_-]+", re.sub(r"(\d) GB\b", r"\1GB", name.upper()))
    smaller = {"40GB"} if {"A100", "A800"} & set(words) else {"16GB"} if "V100" in words else set()
    kept = [word for word in words if word in smaller or not _GPU_FILLER.fullmatch(word)]
    return " ".join(kept or words).replace("PCIE", "PCIe")
