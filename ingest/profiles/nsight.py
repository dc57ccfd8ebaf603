"""The kernel summary of Nsight Systems, as CSV from `nsys stats` or from the GUI."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

from data.errors import UserError
from data.model.profiles import Profile
from ingest.files import MIB, read_text
from ingest.profiles import kernel_totals

COMMAND = "nsys stats --report cuda_gpu_kern_sum --format csv --output . FILE.nsys-rep"
MAX_SUMMARY = 64 * MIB

_NANOSECONDS = {"n": 1, "u": 1e3, "µ": 1e3, "μ": 1e3, "m": 1e6, "": 1e9}
# Its other summaries count `Num Calls`, or end in `Range` or `Operation`. On standard output,
# lines about the export come first. The GUI has units in its cells, and none in its header.
_HEADER = re.compile(
    r'^"?Time(?: ?\(%\))?"?(?P<comma>[,;\t])"?Total Time(?: \((?P<unit>[nuµμm]?)s(?:ec)?\))?"?'
    r'[,;\t]"?Instances\b.*\bName"?\r?$',
    re.MULTILINE,
)
_CELL_UNIT = re.compile(r"([nuµμm]?)s$")
_THOUSANDS = re.compile(r"\d{1,3}(,\d{3})+(\.\d+)?")


def is_summary(head: str) -> bool:
    return "Instances" in head and _HEADER.search(head) is not None


def read_summary(path: Path) -> Profile:
    text = read_text(path, MAX_SUMMARY)
    header = _HEADER.search(text)
    assert header, "is_summary saw it"
    unit = _NANOSECONDS["n" if header["unit"] is None else header["unit"]]
    lines = io.StringIO(text[header.start() :], newline="")
    rows = csv.reader(lines, delimiter=header["comma"], strict=True)
    columns = len(next(rows))
    calls: Counter[str] = Counter()
    total_ns: Counter[str] = Counter()
    try:
        # Another report may follow, after an empty line.
        while any(row := next(rows, [])):
            if len(row) != columns or not row[-1]:
                raise ValueError
            total_ns[row[-1]] += round(_nanoseconds(row[1], header["comma"], unit))
            calls[row[-1]] += round(_amount(row[2], header["comma"]))
    except (ValueError, csv.Error) as error:
        line = text.count("\n", 0, header.start()) + rows.line_num
        raise UserError(
            f"line {line}: the kernel summary is cut off or damaged; make it again with `{COMMAND}`"
        ) from error
    if not (total_ns.total() and calls.total()):
        raise UserError("the kernel summary lists no kernels; profile with `nsys profile -t cuda`")
    kernels = kernel_totals.kernels(+calls, total_ns)
    return Profile(kernel_totals.digest(kernels), kernels)


def _nanoseconds(cell: str, delimiter: str, column_unit: float) -> float:
    if not (unit := _CELL_UNIT.search(cell.strip())):
        return _amount(cell, delimiter) * column_unit
    figure = cell.strip()[: unit.start()].strip()
    # The GUI picks the unit and then gives three decimals, so a lone comma is a decimal one.
    if "." not in figure:
        figure = figure.replace(",", ".")
    return _amount(figure, delimiter) * _NANOSECONDS[unit[1]]


def _amount(cell: str, delimiter: str) -> float:
    # A spreadsheet that separates cells with semicolons writes decimal commas.
    if delimiter == ";":
        cell = cell.replace(",", ".")
    amount = float(cell.replace(",", "") if _THOUSANDS.fullmatch(cell) else cell)
    if not 0 <= amount < 1e15:
        raise ValueError
    return amount
