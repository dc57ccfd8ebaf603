"""One name for each type of GPU, however a driver or a person spells it."""

import re
from functools import cache

_FILLER = re.compile(r"NVIDIA|AMD|INSTINCT|GEFORCE|TESLA|GPU|OAM|SXM\d?|HBM\w*")
MEMORY = re.compile(r"(\d+)GB?")
# The sizes in GB that a type has unless its name says otherwise. Drivers and data sheets round
# them differently, and that of GH200 may count the processor's memory.
_USUAL_MEMORY = {
    name: sizes
    for names, sizes in {
        ("T4",): (16,),
        ("A10", "A10G", "A30", "L4", "RTX 3090", "RTX 4090"): (24,),
        ("V100", "V100 PCIE", "RTX 5090"): (32,),
        ("A40", "L20", "L40", "L40S", "RTX A6000"): (48,),
        ("MI210",): (64,),
        ("A100", "A100 PCIE", "A800", "A800 PCIE", "H100", "H100 PCIE", "H800", "H800 PCIE"): (80,),
        ("H100 NVL",): (94, 96),
        ("H20", "RTX PRO 6000"): (96,),
        ("GH200",): (96, 120, 480),
        ("MI250", "MI250X", "MI300A"): (128,),
        ("H200", "H200 NVL", "H20 3E"): (140, 141, 144),
        ("B200", "GB200", "MI300X"): (180, 183, 184, 186, 189, 192),
        ("MI325X",): (256,),
        ("B300", "GB300", "MI350X", "MI355X"): (262, 268, 270, 279, 288),
    }.items()
    for name in names
}


@cache
def gpu_type(name: str) -> str:
    """A GPU's type.

    `NVIDIA H100 80GB HBM3` and `h100` are H100. H100 PCIe and A100 40GB are other types.
    """
    words = re.findall(r"[^\s_-]+", re.sub(r"(\d) ?GI?B\b", r"\1GB", name.upper()))
    kept = [word for word in words if not _FILLER.fullmatch(word) and not MEMORY.fullmatch(word)]
    usual = _USUAL_MEMORY.get(" ".join(kept), ())
    sizes = (int(found[1]) for found in map(MEMORY.fullmatch, words) if found)
    unusual = [f"{size}GB" for size in sizes if size not in usual]
    return " ".join([*kept, *unusual] if kept else words).replace("PCIE", "PCIe")
