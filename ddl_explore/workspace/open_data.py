"""The public data sets that can be downloaded. Kept apart so that listing them loads nothing."""

from dataclasses import dataclass
from typing import Literal

OpenName = Literal["uci-diabetes", "mimic-iv-demo", "mit-bih"]
_PHYSIONET = " Also cite Goldberger and others (2000), Circulation 101(23):e215."


@dataclass(frozen=True)
class OpenData:
    """A zip at `url` that holds the file `files` with this SHA-256; or else a PhysioNet folder.

    For a folder, `files` is a pattern, and `sha256` pins those entries of its list of checksums.
    """

    title: str
    kind: Literal["visits", "recordings"]
    about: str
    licence: str
    citation: str
    url: str
    files: str
    files_in_words: str
    sha256: str


OPEN_DATA: dict[OpenName, OpenData] = {
    "uci-diabetes": OpenData(
        "UCI Diabetes",
        "visits",
        "101,766 stays of 71,518 patients in 130 US hospitals. 3 MB.",
        "Creative Commons Attribution 4.0",
        "Clore, Cios, DeShazo and Strack (2014), doi:10.24432/C5230J.",
        "https://archive.ics.uci.edu/static/public/296/diabetes+130-us+hospitals+for+years+1999-2008.zip",
        "diabetic_data.csv",
        "diabetic_data.csv (it is in the zip)",
        "0689e7ec031237dc63031b938805c48377748761a3b26acab621567afa24df97",
    ),
    "mimic-iv-demo": OpenData(
        "MIMIC-IV demo",
        "visits",
        "275 admissions of 100 patients: too few to learn much from. 4 MB.",
        "Open Database License 1.0",
        "Johnson and others (2023), doi:10.13026/dp1f-ex47." + _PHYSIONET,
        "https://physionet.org/files/mimic-iv-demo/2.2/",
        r"LICENSE\.txt|hosp/(admissions|patients|prescriptions|(diagnoses|procedures)_icd|d_icd_\w+)\.csv\.gz",
        "SHA256SUMS.txt, LICENSE.txt and the folder hosp",
        "d49105eaa931863b23381037467d0664e80fd14385dffb26e6a9ece2c214a0fb",
    ),
    "mit-bih": OpenData(
        "MIT-BIH Arrhythmia",
        "recordings",
        "48 half-hour ECGs, with cardiologists' labels for every beat. 94 MB.",
        "Open Data Commons Attribution 1.0",
        "Moody and Mark (2001), doi:10.13026/C2F305." + _PHYSIONET,
        "https://physionet.org/files/mitdb/1.0.0/",
        r"\d{3}\.(hea|dat|atr)",
        "SHA256SUMS.txt and every .hea, .dat and .atr file",
        "411e00884c20d9158790d28694110ec98aa12b68388fedf98f1f38bf3bb9e732",
    ),
}
