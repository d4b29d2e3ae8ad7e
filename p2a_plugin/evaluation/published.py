"""Figures from the papers, by corpus. None of them was measured here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Published:
    system: str
    rmse_mm: float
    # Rough figures by coil, as the paper's text gives them.
    coils_mm: dict[str, float]
    caveat: str


PUBLISHED = {
    "mngu0": Published(
        system="published: 2 x 224 GRU, best of 640 runs",
        rmse_mm=0.868,
        coils_mm={"upper_lip": 0.4, "lower_lip": 0.6, "jaw": 0.6}
        | dict.fromkeys(("tongue_tip", "tongue_body", "tongue_dorsum"), 1.2),
        caveat=(
            "The published 0.868 mm (Biasutto-Lervat and Ouni, 2018) is the best of 640 runs, "
            "not a typical run; the rough figures by coil are for its 2 x 128 networks. "
            "The paper counts 1188/60/64 utterances (train/valid/test) and does not list them. "
            "This recipe uses the corpus's own lists, which hold 1137/63/63."
        ),
    )
}
